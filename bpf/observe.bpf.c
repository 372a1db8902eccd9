// The probe program with the recipe interpreter in it. It is an object of its own, so that a run that only counts
// neither loads nor verifies any of it.

#define OBSERVE
#include "probe.bpf.c"
