CFLAGS = -O2 -g -ffp-contract=off -MMD -MP

program: main.o matrix.o
	$(CC) -o $@ $^

-include main.d matrix.d
