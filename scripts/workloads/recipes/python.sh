compile_program() {
  unpack_debian_source python3.11
  (cd source && ./configure OPT='-DNDEBUG -fwrapv' && make -j"$jobs" python pybuilddir.txt)
  # shellcheck disable=SC2016 # make expands it
  make -s -C source --eval 'list: ; @echo Programs/python.o $(LIBRARY_OBJS)' list | xargs printf 'source/%s\n' >objects
  echo -lm -Wl,--export-dynamic >libraries
}

run_program() {
  PYTHONHASHSEED=0 PYTHONHOME=$folder PYTHONPATH=$folder/source/Lib "$@" -S "$here/stdlib_tools.py" "$seed"
}
