# Ruby 3.1, by Autoconf and Make, as it documents one part of its own library, and then another.
source_package=ruby3.1
packages=(libyaml-dev zlib1g-dev)
binary=build/ruby
arguments=(
  --build "make -C build -j$(nproc)"
  --train './document net rubygems/commands reline optparse.rb fileutils.rb'
  --test './document csv logger uri set.rb'
)

prepare() {
  cat >document <<'END'
#!/bin/sh
top=$PWD
export RUBYLIB="$top/source/lib:$top/build:$top/build/.ext/common:$top/build/.ext/$(uname -m)-linux"
rm -rf pages
cd source/lib && exec "$top/build/ruby" --disable-gems -r rdoc/rdoc -e "RDoc::RDoc.new.document ARGV" -- \
  --quiet --ri --op "$top/pages" "$@"
END
  chmod +x document
  mkdir build
  (cd build && ../source/configure --disable-install-doc --disable-jit-support debugflags=-g1)
}

check() {
  make -C build test
}
