typedef double nestwise_half __attribute__((__may_alias__));
struct nestwise_host;
typedef long nestwise_code(const struct nestwise_host *, long, long, long);
struct nestwise_host {
  long (*workers)(const struct nestwise_host *);
  long (*allocate)(const struct nestwise_host *, long);
  void (*release)(const struct nestwise_host *, long);
  void (*parallelfor)(const struct nestwise_host *, long, long, long, long);
  void (*wait)(const struct nestwise_host *, long, long);
  void (*post)(const struct nestwise_host *, long, long);
};
