# Compiles one file in four ways, side by side.
all: 0.sum 1.sum 2.sum s.sum
	cat $^
	rm $^

%.sum:
	clang-22 -O$* -D_GNU_SOURCE -S strings.c -o - | md5sum >$@
