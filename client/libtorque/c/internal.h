/* What the library's files share. ../libtorque.go has the calls to the agent. */
#include "../../agent/c/agent.h"
#include "../include/pbs_error.h"
#include "../include/pbs_ifl.h"

#pragma GCC visibility push(hidden)

/* Begins a request with its name and arguments, of which NULL counts as "". */
struct words request_of(const char *const *texts, size_t count);
#define REQUEST(...) request_of((const char *[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))

/* Puts the values of the answer in the place of the request, and gives pbs_errno. After a failure they are empty. */
int ask(int handle, struct words *words);

#pragma GCC visibility pop

/* Since version 4.2 Torque is C++, and its log.h has no extern "C". Programs built against it ask for mangled names. */
#define CPLUSPLUS_NAME(function, mangled) extern __typeof__(function) mangled __attribute__((alias(#function)))
