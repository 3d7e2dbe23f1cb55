#include <stdio.h>
#include <string.h>

#include "msa/msa.h"

static int failures;

#define EXPECT(condition) \
  if (!(condition)) failures += fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, msa_last_error())
#define REFUSED(call, message) EXPECT((call) == MSA_ERROR && strstr(msa_last_error(), message))
