/* Running jobs, and waiting for them. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "internal.h"

/* The folder and the variables go with every job, since the program may have changed them. */
static int run(struct words *words, const drmaa_job_template_t *jt, int first, int last, int step, struct diagnosis why) {
  add(words, "run");
  add_number(words, first);
  add_number(words, last);
  add_number(words, step);
  char *folder = getcwd(NULL, 0);
  add(words, folder ? folder : "");
  free(folder);
  for (char **variable = environ; variable && *variable; variable++) {
    add(words, "environ");
    add(words, *variable);
  }
  add_attributes(words, jt);
  return call(words, why);
}

int drmaa_run_job(char *job_id, size_t size, const drmaa_job_template_t *jt, char *diagnosis, size_t diagnosis_size) {
  if (!job_id || !jt) return fail_plainly(DIAGNOSIS, DRMAA_ERRNO_INVALID_ARGUMENT);
  struct words words = {0};
  int code = run(&words, jt, 0, 0, 0, DIAGNOSIS);
  copy_out(job_id, size, take(&words));
  discard(&words);
  return code;
}

int drmaa_run_bulk_jobs(drmaa_job_ids_t **job_ids, const drmaa_job_template_t *jt, int first, int last, int step, char *diagnosis, size_t diagnosis_size) {
  if (!job_ids || !jt) return fail_plainly(DIAGNOSIS, DRMAA_ERRNO_INVALID_ARGUMENT);
  if (first < 1 || last < first || step < 1)
    return fail(DIAGNOSIS, DRMAA_ERRNO_INVALID_ARGUMENT, "%d to %d in steps of %d: tasks count up, from 1 or more", first, last, step);
  struct words words = {0};
  int code = run(&words, jt, first, last, step, DIAGNOSIS);
  return code || (*job_ids = list_of(&words)) ? code : fail_plainly(DIAGNOSIS, DRMAA_ERRNO_NO_MEMORY);
}

static int call_about(struct words *words, const char *verb, const char *job_id, long number, struct diagnosis why) {
  if (!job_id) return fail_plainly(why, DRMAA_ERRNO_INVALID_ARGUMENT);
  add(words, verb);
  add(words, job_id);
  add_number(words, number);
  return call(words, why);
}

int drmaa_control(const char *job_id, int action, char *diagnosis, size_t diagnosis_size) {
  struct words words = {0};
  int code = call_about(&words, "control", job_id, action, DIAGNOSIS);
  discard(&words);
  return code;
}

int drmaa_job_ps(const char *job_id, int *state, char *diagnosis, size_t diagnosis_size) {
  if (!state) return fail_plainly(DIAGNOSIS, DRMAA_ERRNO_INVALID_ARGUMENT);
  struct words words = {0};
  int code = call_about(&words, "state", job_id, 0, DIAGNOSIS);
  *state = take_number(&words);
  discard(&words);
  return code;
}

int drmaa_synchronize(const char *job_ids[], signed long timeout, int dispose, char *diagnosis, size_t diagnosis_size) {
  if (!job_ids || timeout < DRMAA_TIMEOUT_WAIT_FOREVER) return fail_plainly(DIAGNOSIS, DRMAA_ERRNO_INVALID_ARGUMENT);
  struct words words = {0};
  add(&words, "synchronize");
  add_number(&words, timeout);
  add_number(&words, dispose);
  while (*job_ids) add(&words, *job_ids++);
  int code = call(&words, DIAGNOSIS);
  discard(&words);
  return code;
}

int drmaa_wait(const char *job_id, char *ended_id, size_t size, int *status, signed long timeout, drmaa_attr_values_t **rusage, char *diagnosis, size_t diagnosis_size) {
  if (timeout < DRMAA_TIMEOUT_WAIT_FOREVER) return fail_plainly(DIAGNOSIS, DRMAA_ERRNO_INVALID_ARGUMENT);
  if (rusage) *rusage = NULL;
  struct words words = {0};
  int code = call_about(&words, "wait", job_id, timeout, DIAGNOSIS);
  if (code) return code;
  copy_out(ended_id, size, take(&words));
  int how = take_number(&words);
  if (status) *status = how;
  if (rusage && words.cursor == words.size) {
    code = fail_plainly(DIAGNOSIS, DRMAA_ERRNO_NO_RUSAGE);
  } else if (rusage && !(*rusage = list_of(&words))) {
    code = fail_plainly(DIAGNOSIS, DRMAA_ERRNO_NO_MEMORY);
  }
  discard(&words);
  return code;
}

/* A status, as ../wait.go makes it. */
enum { EXITED = 1, SIGNALLED = 2, ABORTED = 4, DUMPED_CORE = 8, VALUE_SHIFT = 8 };

static int give(int *result, int value, struct diagnosis why) {
  if (!result) return fail_plainly(why, DRMAA_ERRNO_INVALID_ARGUMENT);
  *result = value;
  return DRMAA_ERRNO_SUCCESS;
}

int drmaa_wifexited(int *exited, int status, char *diagnosis, size_t diagnosis_size) { return give(exited, !!(status & EXITED), DIAGNOSIS); }
int drmaa_wifsignaled(int *signaled, int status, char *diagnosis, size_t diagnosis_size) { return give(signaled, !!(status & SIGNALLED), DIAGNOSIS); }
int drmaa_wifaborted(int *aborted, int status, char *diagnosis, size_t diagnosis_size) { return give(aborted, !!(status & ABORTED), DIAGNOSIS); }
int drmaa_wcoredump(int *dumped, int status, char *diagnosis, size_t diagnosis_size) { return give(dumped, !!(status & DUMPED_CORE), DIAGNOSIS); }

/* A program that forgets to ask drmaa_wifexited must not take a killed job for a good one, so a signal gives 128 + N. */
int drmaa_wexitstatus(int *exit_status, int status, char *diagnosis, size_t diagnosis_size) {
  return give(exit_status, (status >> VALUE_SHIFT) + (status & SIGNALLED ? 128 : 0), DIAGNOSIS);
}

#define NAMED(signal) [signal] = #signal
static const char *const signal_names[NSIG] = {
    NAMED(SIGHUP),  NAMED(SIGINT),    NAMED(SIGQUIT), NAMED(SIGILL),   NAMED(SIGTRAP), NAMED(SIGABRT), NAMED(SIGBUS),  NAMED(SIGFPE),
    NAMED(SIGKILL), NAMED(SIGUSR1),   NAMED(SIGSEGV), NAMED(SIGUSR2),  NAMED(SIGPIPE), NAMED(SIGALRM), NAMED(SIGTERM), NAMED(SIGXCPU),
    NAMED(SIGXFSZ), NAMED(SIGVTALRM), NAMED(SIGPROF), NAMED(SIGPOLL),  NAMED(SIGPWR),  NAMED(SIGSYS),
};

int drmaa_wtermsig(char *name, size_t size, int status, char *diagnosis, size_t diagnosis_size) {
  if (!name) return fail_plainly(DIAGNOSIS, DRMAA_ERRNO_INVALID_ARGUMENT);
  unsigned number = status & SIGNALLED ? (unsigned)status >> VALUE_SHIFT : 0;
  if (number == 0 || (number < NSIG && signal_names[number])) {
    copy_out(name, size, signal_names[number]);
  } else {
    snprintf(name, size, "SIG%u", number);
  }
  return DRMAA_ERRNO_SUCCESS;
}
