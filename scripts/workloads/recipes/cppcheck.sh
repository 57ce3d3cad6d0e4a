# Fills the folder $1 with the named files of cppcheck's own source: whole, and cut short so that the parser throws.
write_input() {
  local file percent
  mkdir "$1"
  for file in "${@:2}"; do
    for percent in {7..97..10} 100; do
      head -c $(($(stat -c %s "source/lib/$file") * percent / 100)) "source/lib/$file" >"$1/$percent-$file"
    done
  done
}

compile_program() {
  unpack_debian_source cppcheck
  local objects make=(make -C source MATCHCOMPILER=yes FILESDIR="$folder/source")
  # shellcheck disable=SC2016 # make expands it
  read -ra objects < <("${make[@]}" -s --eval 'list: ; @echo $(LIBOBJ) $(CLIOBJ) $(EXTOBJ)' list | tail -n 1)
  # Only the bitcode is needed, so this spares keep-bitcode's second compilation.
  CXX=clang++-22 CXXFLAGS="$CFLAGS -DNDEBUG -w -emit-llvm" "${make[@]}" -j"$jobs" "${objects[@]}"
  printf '%s\n' "${objects[@]/#/source/}" >objects
  xargs -I{} mv {} {}.bc <objects
  echo -lstdc++ -lm >libraries
  write_input train {check{64bit,bool,internal,string,type},ctu,infer,settings,summaries}.cpp
  write_input test {check{assert,exceptionsafety,nullpointer,vaarg},fwdanalysis,path,platform,reverseanalyzer}.cpp
}

run_program() {
  "$@" --quiet --enable=style,information --check-library --inconclusive --relative-paths="$folder" --output-file=/dev/stdout "$folder/$input"
}

# The suite looks for the program, and for its configuration, two folders above itself.
check_program() {
  mkdir "$scratch/test"
  cp -r source/test/cfg "$scratch/test"
  cp -r source/cfg "$scratch"
  bash "$scratch/test/cfg/runtests.sh"
}
