CFLAGS = -O2

app: main.o libgrid.a
	$(CC) $(CFLAGS) -o $@ $^

libgrid.a: grid.o
	$(AR) rc $@ $^
