void multiply(int n, const double *a, const double *b, double *c);
int classify(int code);
