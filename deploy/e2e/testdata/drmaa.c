/* The host program of drmaa.txtar. Its argument names what to try. */
#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <drmaa.h>

static __thread char why[DRMAA_ERROR_STRING_BUFFER], id[DRMAA_JOBNAME_BUFFER];

static void expect(int line, int want, int got) {
  if (got == want) return;
  fprintf(stderr, "line %d: got code %d, want %d: %s\n", line, got, want, why);
  exit(1);
}
#define GIVES(code, function, ...) expect(__LINE__, DRMAA_ERRNO_##code, drmaa_##function(__VA_ARGS__, why, sizeof why))
#define DO(...) GIVES(SUCCESS, __VA_ARGS__)

static drmaa_job_template_t *shell(const char *line) {
  drmaa_job_template_t *jt;
  DO(allocate_job_template, &jt);
  DO(set_attribute, jt, DRMAA_REMOTE_COMMAND, "/bin/sh");
  DO(set_attribute, jt, DRMAA_WD, getenv("WORK"));
  DO(set_vector_attribute, jt, DRMAA_V_ARGV, (const char *[]){"-c", line, NULL});
  return jt;
}

static const char *run(drmaa_job_template_t *jt) {
  DO(run_job, id, sizeof id, jt);
  DO(delete_job_template, jt);
  return id;
}

/* The exit status, or -1 for a job that did not exit. */
static int reap(const char *job) {
  int status, exited, code;
  DO(wait, job, NULL, 0, &status, DRMAA_TIMEOUT_WAIT_FOREVER, NULL);
  DO(wifexited, &exited, status);
  DO(wexitstatus, &code, status);
  return exited ? code : -1;
}

static void run_bulk(drmaa_job_template_t *jt, int last, int step, int want) {
  drmaa_job_ids_t *ids;
  int count;
  DO(run_bulk_jobs, &ids, jt, 1, last, step);
  assert(drmaa_get_num_job_ids(ids, &count) == 0 && count == want);
  while (drmaa_get_next_job_id(ids, id, sizeof id) == 0) assert(reap(id) == 0);
  drmaa_release_job_ids(ids);
}

static void mistakes(void) {
  drmaa_job_template_t *jt = shell("true");
  char tiny[8] = "#######";
  int state;
  assert(drmaa_job_ps("nonsense", &state, tiny, 4) == DRMAA_ERRNO_INVALID_ARGUMENT && strlen(tiny) == 3 && tiny[4] == '#');
  assert(drmaa_job_ps("0", &state, NULL, 99) == DRMAA_ERRNO_INVALID_JOB);
  GIVES(INVALID_ARGUMENT, job_ps, NULL, &state);
  GIVES(INVALID_ARGUMENT, control, "1", 5);
  GIVES(INVALID_ARGUMENT, set_attribute, jt, DRMAA_V_ARGV, "a vector");
  GIVES(INVALID_ARGUMENT, get_attribute, jt, "drmaa_none", id, sizeof id);
  GIVES(INVALID_ATTRIBUTE_VALUE, get_attribute, jt, DRMAA_JOB_NAME, id, sizeof id);
  GIVES(INVALID_ATTRIBUTE_VALUE, set_attribute, jt, DRMAA_JOIN_FILES, "maybe");
  GIVES(INVALID_ATTRIBUTE_FORMAT, set_attribute, jt, DRMAA_WCT_HLIMIT, "long");
  DO(set_attribute, jt, DRMAA_START_TIME, "02/30 10:00");
  GIVES(INVALID_ATTRIBUTE_FORMAT, run_job, id, sizeof id, jt);
  DO(set_attribute, jt, DRMAA_START_TIME, "");
  DO(set_vector_attribute, jt, DRMAA_V_ENV, (const char *[]){"=A", NULL});
  GIVES(INVALID_ATTRIBUTE_FORMAT, run_job, id, sizeof id, jt);
  DO(set_vector_attribute, jt, DRMAA_V_ENV, (const char *[]){"A", NULL});
  DO(set_attribute, jt, DRMAA_OUTPUT_PATH, ":" DRMAA_PLACEHOLDER_INCR);
  GIVES(DENIED_BY_DRM, run_job, id, sizeof id, jt);
  DO(set_attribute, jt, DRMAA_OUTPUT_PATH, "");
  DO(set_attribute, jt, DRMAA_JOB_CATEGORY, "none");
  GIVES(DENIED_BY_DRM, run_job, id, sizeof id, jt);
  assert(strstr(why, ".qtask"));
  assert(reap(run(shell("exit 100"))) == -1);
  drmaa_job_template_t *immediate = shell("true");
  DO(set_attribute, immediate, DRMAA_NATIVE_SPECIFICATION, "-now y -w n -l arch=none");
  DO(set_attribute, immediate, DRMAA_OUTPUT_PATH, ":");
  assert(reap(run(immediate)) == -1);
  assert(drmaa_exit(NULL, 0) == 0);
  GIVES(INVALID_CONTACT_STRING, init, "nonsense");
  GIVES(NO_ACTIVE_SESSION, run_job, id, sizeof id, jt);
}

static void templates(void) {
  drmaa_job_template_t *jt = shell("echo $SGE_TASK_ID $JOB_NAME $WHO $LATE");
  setenv("LATE", "late", 1);
  char folder[4096];
  snprintf(folder, sizeof folder, "%s/run." DRMAA_PLACEHOLDER_INCR, getenv("WORK"));
  DO(set_attribute, jt, DRMAA_WD, folder);
  DO(set_attribute, jt, DRMAA_OUTPUT_PATH, ":" DRMAA_PLACEHOLDER_WD "/out." DRMAA_PLACEHOLDER_INCR);
  DO(set_attribute, jt, DRMAA_JOB_CATEGORY, "big");
  DO(set_attribute, jt, DRMAA_NATIVE_SPECIFICATION, " -v WHO=native,LATE -sync y");
  run_bulk(jt, 4, 2, 2);
  run_bulk(jt, 1, 1, 1);

  jt = shell("test $PWD = $HOME");
  DO(set_attribute, jt, DRMAA_WD, DRMAA_PLACEHOLDER_HD);
  DO(set_attribute, jt, DRMAA_OUTPUT_PATH, ":/dev/null");
  DO(set_attribute, jt, DRMAA_JOIN_FILES, "y");
  assert(reap(run(jt)) == 0);

  jt = shell("cat");
  DO(set_attribute, jt, DRMAA_TRANSFER_FILES, "io");
  DO(set_attribute, jt, DRMAA_INPUT_PATH, "node2:input");
  DO(set_attribute, jt, DRMAA_OUTPUT_PATH, ":copy");
  assert(reap(run(jt)) == 0);

  int status;
  jt = shell("exec sleep 999");
  DO(set_attribute, jt, DRMAA_WCT_HLIMIT, "0:1");
  DO(set_attribute, jt, DRMAA_DURATION_HLIMIT, "1:00:00");
  DO(wait, run(jt), NULL, 0, &status, DRMAA_TIMEOUT_WAIT_FOREVER, NULL);
  DO(wtermsig, id, sizeof id, status);
  assert(strcmp(id, "SIGKILL") == 0);

  /* A wait that will not wait still finds a job that qstat has seen go. */
  run(shell("true"));
  assert(system("while qstat | grep -q .; do sleep 0.05; done") == 0);
  DO(wait, DRMAA_JOB_IDS_SESSION_ANY, NULL, 0, NULL, DRMAA_TIMEOUT_NO_WAIT, NULL);
}

enum { THREADS = 8, JOBS_EACH = 5 };

static void *submit_and_reap_any(void *sum) {
  for (int i = 0; i < JOBS_EACH; i++) run(shell("exit 3"));
  for (int i = 0; i < JOBS_EACH; i++) *(int *)sum += reap(DRMAA_JOB_IDS_SESSION_ANY);
  return NULL;
}

static void *wait_in_vain(void *job) {
  GIVES(NO_ACTIVE_SESSION, wait, job, NULL, 0, NULL, DRMAA_TIMEOUT_WAIT_FOREVER, NULL);
  return NULL;
}

static const char *run_held(const char *line, const char *name) {
  drmaa_job_template_t *jt = shell(line);
  DO(set_attribute, jt, DRMAA_JS_STATE, DRMAA_SUBMISSION_STATE_HOLD);
  DO(set_attribute, jt, DRMAA_JOB_NAME, name);
  return run(jt);
}

static void tick(int signal) { (void)signal; }

/* Signals interrupt every call all the while. */
static void threads(void) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
  pthread_t thread[THREADS];
  int sums[THREADS] = {0};
  for (int i = 0; i < THREADS; i++) pthread_create(&thread[i], NULL, submit_and_reap_any, &sums[i]);
  for (int i = 0; i < THREADS; i++) assert(pthread_join(thread[i], NULL) == 0 && sums[i] == 3 * JOBS_EACH);
  GIVES(INVALID_JOB, wait, DRMAA_JOB_IDS_SESSION_ANY, NULL, 0, NULL, DRMAA_TIMEOUT_NO_WAIT, NULL);

  pthread_create(thread, NULL, wait_in_vain, (void *)run_held("true", "held"));
  GIVES(EXIT_TIMEOUT, wait, id, NULL, 0, NULL, 1, NULL);
  assert(drmaa_exit(NULL, 0) == 0);
  pthread_join(thread[0], NULL);
}

static void forks(void) {
  /* The library has left the host no child, no thread and no handler. */
  assert(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
  int entries = 0;
  for (DIR *tasks = opendir("/proc/self/task"); readdir(tasks);) entries++;
  assert(entries == 3);
  for (int number = 1; number <= SIGSYS; number++) {
    struct sigaction action;
    assert(sigaction(number, NULL, &action) == 0 && (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN));
  }
  if (fork() == 0) {
    run(shell("exit 4"));
    DO(init, NULL);
    exit(reap(run(shell("exit 5"))) + drmaa_exit(NULL, 0));
  }
  int status;
  assert(wait(&status) > 0 && WEXITSTATUS(status) == 5);
  assert(reap(DRMAA_JOB_IDS_SESSION_ANY) == 4);
}

static void rejoins(void) {
  char contact[DRMAA_CONTACT_BUFFER], *over = strdup(run(shell("exit 6")));
  DO(synchronize, (const char *[]){over, NULL}, DRMAA_TIMEOUT_WAIT_FOREVER, 0);
  run_held("exit 7", "later");
  DO(get_contact, contact, sizeof contact);
  assert(drmaa_exit(NULL, 0) == 0);
  DO(init, contact);
  DO(control, DRMAA_JOB_IDS_SESSION_ALL, DRMAA_CONTROL_RELEASE);
  assert(reap(DRMAA_JOB_IDS_SESSION_ANY) == 7 && reap(over) == 6);
  GIVES(INVALID_JOB, wait, over, NULL, 0, NULL, DRMAA_TIMEOUT_NO_WAIT, NULL);
}

static void forbidden(void) { assert(reap(run(shell("exit 100"))) == 100); }

static void torque(void) {
  drmaa_job_template_t *jt = shell("echo $PBS_ARRAYID $PBS_NP $PBS_WALLTIME");
  DO(set_attribute, jt, DRMAA_NATIVE_SPECIFICATION, "-l nodes=1:ppn=2 -j oe");
  DO(set_attribute, jt, DRMAA_WCT_HLIMIT, "10:00");
  DO(set_attribute, jt, DRMAA_OUTPUT_PATH, ":torque." DRMAA_PLACEHOLDER_INCR);
  run_bulk(jt, 2, 1, 2);
  assert(reap(run(shell("exit 100"))) == 100);
}

static void outage(void) {
  int state;
  run_held("exit 8", "outage");
  assert(system("touch submitted; until [ -e crashed ]; do sleep 0.05; done") == 0);
  GIVES(DRM_COMMUNICATION_FAILURE, job_ps, id, &state);
  assert(system("touch noticed") == 0);
  assert(reap(id) == 8);
}

int main(int argc, char **argv) {
  const struct {
    const char *name;
    void (*run)(void);
  } trials[] = {{"mistakes", mistakes}, {"templates", templates}, {"threads", threads}, {"forks", forks}, {"rejoins", rejoins},
                {"forbidden", forbidden}, {"torque", torque}, {"outage", outage}};
  DO(init, NULL);
  for (size_t i = 0; argc == 2 && i < sizeof trials / sizeof *trials; i++) {
    if (strcmp(trials[i].name, argv[1]) == 0) return trials[i].run(), 0;
  }
  return 2;
}
