# Like many makefiles, this one takes no flags from the environment.
CFLAGS = -O2 -Wall -Werror
LDFLAGS =

app: main.o libmachine.a
	$(CC) $(CFLAGS) $(LDFLAGS) main.o libmachine.a -o $@

libmachine.a: branchy.o
	$(AR) rc $@ $?

branchy.o: branchy.c
	$(CC) $(CFLAGS) -Dmain=run_machine -Wno-return-type -c branchy.c

clean:
	rm -f app main.o branchy.o libmachine.a
