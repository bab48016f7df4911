/* In a file of its own, since one that reads the flags is left alone. */
#include <fenv.h>

int raised(int exceptions) { return fetestexcept(exceptions); }
