without_root() {
  if [ "$(id -u)" = 0 ]; then setpriv --reuid nobody --regid nogroup --clear-groups env HOME=/var/tmp "$@"; else "$@"; fi
}

compile_program() {
  unpack_debian_source postgresql-15
  (
    cd source || exit
    ./configure --prefix="$PWD/../installed" --without-readline --without-zlib
    make -j"$jobs" -C src/backend generated-headers
    for part in backend backend/snowball pl/plpgsql timezone interfaces/libpq bin/initdb; do
      make -j"$jobs" -C "src/$part" install
    done
  )
  # QEMU 7.2 misaligns the stack of signal handlers, so this server sets no timers.
  echo 'int setitimer(int which, const void *value, void *old) { return 0; }' >no_timers.c
  compile_object no_timers.c -o no_timers.o
  cat source/src/backend/*/objfiles.txt source/src/timezone/objfiles.txt | xargs printf 'source/%s\n' >objects
  ls source/src/{common,port}/*_srv.o no_timers.o >>objects
  echo -lm -Wl,--export-dynamic >libraries
  install -d -o "$(without_root id -u)" database
  without_root installed/bin/initdb --no-sync --no-locale -D database
  write_orders 3000
}

run_program() {
  local data status=0
  data=$(mktemp -d -p /dev/shm)
  cp -a "$folder/database/." "$data"
  without_root "$@" --single -F -D "$data" postgres <"$folder/$input.sql" || status=$?
  rm -rf "$data"
  return "$status"
}
