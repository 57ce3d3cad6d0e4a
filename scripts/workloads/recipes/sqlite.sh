compile_program() {
  case $program in
    sqlite) unpack_crate libsqlite3-sys 0.41.0 ;;
    sqlite-old) unpack_crate libsqlite3-sys 0.33.0 ;;
  esac
  local sqlite=source/vendor/libsqlite3-sys/sqlite3
  compile_object "$sqlite/sqlite3.c" -o sqlite3.o
  compile_object -I"$sqlite" "$here/sqlite_driver.c" -o driver.o
  printf '%s\n' sqlite3.o driver.o >objects
  echo -lm >libraries
  write_orders 15000
}

run_program() {
  "$@" :memory: <"$folder/$input.sql"
}
