# Khronos's shader compiler, in C++, by CMake and Ninja with ThinLTO. It compiles a quarter of its own test
# shaders, and then a dozen others.
source_package=glslang
packages=(cmake ninja-build)
binary=build/StandAlone/glslangValidator
arguments=(
  --build "ninja -C build -j$(nproc)"
  --train './compile train' --test './compile test'
)

prepare() {
  (cd source/Test && printf '%s\n' spv.*.{frag,vert,comp}) | sed -n -e '1~4w train' -e '2~32w test'
  cat >compile <<'END'
#!/bin/sh
top=$PWD
cd source/Test || exit
while read -r shader; do
  # Status 2 is for a shader with errors, which many have on purpose.
  "$top/build/StandAlone/glslangValidator" -V -H --aml --amb -o /dev/null "$shader" >/dev/null || [ $? -le 3 ] || exit
done <"$top/$1"
END
  chmod +x compile
  cmake -S source -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON \
    -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld
}

check() {
  ctest --test-dir build --output-on-failure --no-tests=error
}
