/* What the library's files share. ../drmaa.go has the calls to the agent. */
#include "../../agent/c/agent.h"
#include "drmaa.h"

#pragma GCC visibility push(hidden)

/* The caller's buffer for the reason of a failure. */
struct diagnosis {
  char *text;
  size_t size;
};
#define DIAGNOSIS ((struct diagnosis){diagnosis, diagnosis_size})

/* These give the code back. */
int fail(struct diagnosis why, int code, const char *format, ...) __attribute__((format(printf, 3, 4)));
int fail_plainly(struct diagnosis why, int code);
void copy_out(char *buffer, size_t size, const char *text);

/* Moves what has not been taken into a list for the caller, or gives NULL for want of memory. */
void *list_of(struct words *words);
/* Adds the items of such a list, and releases it. */
void add_list(struct words *words, void *list);

/* The lock guards the session and every template. Nobody holds it while waiting for a job. */
bool in_session(void);
/* Sends the words to the agent, and puts the values of its answer in their place. After a failure they are empty. */
int call(struct words *words, struct diagnosis why);

/* Adds a name and a value for each value in the template. */
void add_attributes(struct words *words, const drmaa_job_template_t *jt);
/* Gives the values of a scalar or a vector attribute. */
int get_any_attribute(drmaa_job_template_t *jt, const char *name, drmaa_attr_values_t **values, struct diagnosis why);

#pragma GCC visibility pop
