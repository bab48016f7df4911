void multiply(int n, const double *a, const double *b, double *c);
void shift(int n, double *to, const double *from);
