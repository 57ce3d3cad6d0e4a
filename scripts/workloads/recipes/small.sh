compile_program() {
  compile_object "$here/small/${program#small-}.c" -o main.o
  echo main.o >objects
  echo -lm >libraries
}

run_program() {
  "$@" "$seed"
}
