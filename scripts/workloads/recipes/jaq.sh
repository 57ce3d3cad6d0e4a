crate=source/vendor/jaq

compile_program() {
  case $program in
    jaq) unpack_crate jaq 3.1.2 --no-default-features ;;
    jaq-old) unpack_crate jaq 3.0.0 --no-default-features ;;
  esac
  (cd "$crate" && cargo fetch --locked)
  write_orders 200
}

# With fat LTO the last run of rustc generates all the code, the standard library's too,
# so it alone needs the flags and the dependencies are compiled once.
link_program() {
  local flags=(-Cllvm-args=-basic-block-address-map "${link_flags[@]/#/-Clink-arg=}" "${extra_link_flags[@]/#/-Clink-arg=}")
  if [ $# = 3 ]; then
    # Cargo does not notice edits to a cluster file, but it does notice a new name.
    cp "$2" "$scratch/clusters"
    flags+=("-Cllvm-args=-basic-block-sections=$scratch/clusters")
  fi
  cd "$crate" || exit
  # Every relink writes the same file, so they take turns.
  exec 9>"$folder/lock"
  flock 9
  env -u RUSTFLAGS CARGO_PROFILE_RELEASE_LTO=fat cargo rustc -q --release --locked --no-default-features \
    --target-dir target --bin jaq -- "${flags[@]}" "${extra_compile_flags[@]}"
  install target/release/jaq "$1"
  rm -f target/release/deps/jaq-*
}

run_program() {
  "$@" --raw-input --null-input --compact-output --from-file "$here/orders.jq" <"$folder/$input.sql"
}

check_program() {
  cd "$crate" || exit
  CARGO_BIN_EXE_jaq=$1 rustc --edition 2021 --test tests/golden.rs -o "$scratch/golden"
  "$scratch/golden" --quiet
}
