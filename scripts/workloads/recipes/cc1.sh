compile_program() {
  unpack_debian_source gcc-12
  tar -xf source/gcc-12*.tar.xz -C source --strip-components 1
  mkdir build
  (cd build && CXXFLAGS=$CFLAGS ../source/configure --enable-languages=c --disable-{bootstrap,multilib,lto,nls,plugin,analyzer} \
    --without-{isl,zstd} --with-system-zlib --enable-checking=release && make -j"$jobs" all-gcc TARGET-gcc=cc1)
  # shellcheck disable=SC2016 # make expands it
  make -s -C build/gcc --eval 'list: ; @echo $(sort $(C_OBJS) cc1-checksum.o $(OBJS) main.o $(OBJS-libcommon) $(OBJS-libcommon-target))' list |
    xargs printf 'build/gcc/%s\n' | grep -v ggc-none >objects
  ls build/libcpp/*.o >>objects
  echo build/{libbacktrace/.libs/libbacktrace,libiberty/libiberty,libdecnumber/libdecnumber}.a -lmpc -lmpfr -lgmp -lz -lstdc++ -lm >libraries
  unpack_debian_source lua5.4
  printf '#include "source/src/%s.c"\n' lvm lgc ltable | gcc -E - -o train.i
  printf '#include "source/src/%s.c"\n' lparser lcode lstrlib | gcc -E - -o test.i
}

run_program() {
  "$@" -quiet -O2 -w -fpreprocessed -frandom-seed=1 "$folder/$input.i" -o -
}
