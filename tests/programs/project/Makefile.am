lib_LTLIBRARIES = libmachine.la
libmachine_la_SOURCES = branchy.c
libmachine_la_CFLAGS = -Dmain=run_machine -Wno-return-type

bin_PROGRAMS = app
app_SOURCES = main.c
app_LDADD = libmachine.la
