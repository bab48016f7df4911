lib_LTLIBRARIES = libgrid.la
libgrid_la_SOURCES = grid.c
bin_PROGRAMS = app
app_SOURCES = main.c
app_LDADD = libgrid.la
