/* The session, which lasts as long as its agent. */
#include <errno.h>
#include <unistd.h>

#include "internal.h"

static struct {
  struct agent agent;
  char contact[DRMAA_CONTACT_BUFFER];
} session;

bool in_session(void) {
  lock();
  bool active = session.agent.founder;
  unlock();
  return active;
}

/* Takes what converse gave. */
static int outcome(int error, struct words *words, struct diagnosis why) {
  int code;
  if (error == ENOMEM) {
    code = fail_plainly(why, DRMAA_ERRNO_NO_MEMORY);
  } else if (error) {
    errno = error;
    code = fail(why, DRMAA_ERRNO_DRM_COMMUNICATION_FAILURE, "cannot reach the session's agent, gridiron-drmaa: %m");
  } else {
    code = take_number(words);
    const char *reason = take(words);
    if (code) copy_out(why.text, why.size, reason);
  }
  if (code) discard(words);
  return code;
}

int call(struct words *words, struct diagnosis why) {
  lock();
  bool active = session.agent.founder;
  int connection = active ? dial(&session.agent) : -1;
  unlock();
  if (active) return outcome(converse(connection, words), words, why);
  discard(words);
  return fail_plainly(why, DRMAA_ERRNO_NO_ACTIVE_SESSION);
}

/* These two need the lock. */
static void leave(void) {
  leave_agent(&session.agent);
  session.contact[0] = '\0';
}

static int begin(const char *contact, struct diagnosis why) {
  if (session.agent.founder == getpid()) return fail_plainly(why, DRMAA_ERRNO_ALREADY_ACTIVE_SESSION);
  leave();
  errno = start_agent(&session.agent, "gridiron-drmaa");
  if (errno) return fail(why, DRMAA_ERRNO_DRMS_INIT_FAILED, "cannot start %s: %m", agent_path);
  struct words words = {0};
  add(&words, "init");
  add(&words, contact ? contact : "");
  int code = outcome(converse(dial(&session.agent), &words), &words, why);
  copy_out(session.contact, sizeof session.contact, take(&words));
  discard(&words);
  if (code) leave();
  return code;
}

int drmaa_init(const char *contact, char *diagnosis, size_t diagnosis_size) {
  lock();
  int code = begin(contact, DIAGNOSIS);
  unlock();
  return code;
}

int drmaa_exit(char *diagnosis, size_t diagnosis_size) {
  lock();
  bool active = session.agent.founder;
  if (active) leave();
  unlock();
  return active ? DRMAA_ERRNO_SUCCESS : fail_plainly(DIAGNOSIS, DRMAA_ERRNO_NO_ACTIVE_SESSION);
}

static int tell(const char *text, char *buffer, size_t size, struct diagnosis why) {
  copy_out(buffer, size, text);
  return buffer ? DRMAA_ERRNO_SUCCESS : fail_plainly(why, DRMAA_ERRNO_INVALID_ARGUMENT);
}

int drmaa_get_contact(char *contact, size_t size, char *diagnosis, size_t diagnosis_size) {
  lock();
  int code = tell(session.contact, contact, size, DIAGNOSIS);
  unlock();
  return code;
}

/* Tools choose their native specifications by this name, which qstat -help gives too. */
int drmaa_get_DRM_system(char *name, size_t size, char *diagnosis, size_t diagnosis_size) {
  return tell("SGE 8.1.9", name, size, DIAGNOSIS);
}

int drmaa_get_DRMAA_implementation(char *name, size_t size, char *diagnosis, size_t diagnosis_size) {
  return tell("SGE 8.1.9 (Gridiron)", name, size, DIAGNOSIS);
}

int drmaa_version(unsigned int *major, unsigned int *minor, char *diagnosis, size_t diagnosis_size) {
  if (!major || !minor) return fail_plainly(DIAGNOSIS, DRMAA_ERRNO_INVALID_ARGUMENT);
  *major = 1;
  *minor = 0;
  return DRMAA_ERRNO_SUCCESS;
}
