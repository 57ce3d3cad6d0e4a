# SQLite's shell, by Autotools and libtool, on order-entry transactions.
source_package=sqlite3
packages=(tcl)
binary=build/sqlite3
arguments=(
  --build 'make -C build sqlite3'
  --train 'build/sqlite3 <train.sql' --test 'build/sqlite3 <test.sql'
)

prepare() {
  python3 "$here/workloads/orders.py" 1 30000 >train.sql
  python3 "$here/workloads/orders.py" 2 5000 >test.sql
  mkdir build
  (cd build && ../source/configure CFLAGS=-O2 --disable-tcl --disable-readline)
}

check() {
  { cat test.sql && echo 'PRAGMA integrity_check;'; } | build/sqlite3 -bail | tail -n 1 | grep -x ok
}
