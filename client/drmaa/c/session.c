/* The session: starting its agent, and calling that. The library has no thread and no signal handler. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "internal.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char agent_path[PATH_MAX];

static struct {
  /* The socket to the agent, or -1 outside a session. */
  int channel;
  /* The process that began it. One that is forked may use it, but ends it only for itself. */
  pid_t founder;
  char contact[DRMAA_CONTACT_BUFFER];
} session = {.channel = -1};

void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }

/* The library may have been named by a relative path, so this cannot wait. */
__attribute__((constructor)) static void load(void) {
  Dl_info library;
  char *path = dladdr(&session, &library) ? realpath(library.dli_fname, NULL) : NULL;
  if (path) snprintf(agent_path, sizeof agent_path, "%.*s/../../libexec/gridiron-commands", (int)(strrchr(path, '/') - path), path);
  free(path);
  pthread_atfork(lock, unlock, unlock);
}

bool in_session(void) {
  lock();
  bool active = session.channel >= 0;
  unlock();
  return active;
}

/* Gives the channel, or -1 and errno. The child only starts the agent proper, and is gone on return. */
static int start_agent(void) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) return -1;
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  pid_t child;
  int error = posix_spawn_file_actions_adddup2(&files, ends[1], STDIN_FILENO);
  if (!error) error = posix_spawn(&child, agent_path, &files, NULL, (char *[]){"gridiron-drmaa", NULL}, environ);
  posix_spawn_file_actions_destroy(&files);
  close(ends[1]);
  if (error) {
    close(ends[0]);
    errno = error;
    return -1;
  }
  TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
  return ends[0];
}

/* Gives a new connection to the agent, or -1 and errno. */
static int dial(int channel) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) return -1;
  union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
  } rights;
  memset(&rights, 0, sizeof rights);
  rights.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  memcpy(CMSG_DATA(&rights.header), &ends[1], sizeof(int));
  struct msghdr message = {.msg_iov = &(struct iovec){"", 1}, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
  int error = TEMP_FAILURE_RETRY(sendmsg(channel, &message, MSG_NOSIGNAL)) < 0 ? errno : 0;
  close(ends[1]);
  if (error) close(ends[0]);
  errno = error;
  return error ? -1 : ends[0];
}

/* Replaces a call by its answer. Gives 0, or an errno. */
static int exchange(int connection, struct words *words) {
  ssize_t moved = 0;
  if (words->incomplete) return ENOMEM;
  for (size_t sent = 0; sent < words->size; sent += moved) {
    moved = TEMP_FAILURE_RETRY(send(connection, words->bytes + sent, words->size - sent, MSG_NOSIGNAL));
    if (moved < 0) return errno;
  }
  shutdown(connection, SHUT_WR);
  discard(words);
  char piece[4096];
  while ((moved = TEMP_FAILURE_RETRY(read(connection, piece, sizeof piece))) > 0) add_bytes(words, piece, moved);
  if (moved < 0) return errno;
  if (words->incomplete) return ENOMEM;
  return words->size > 0 && words->bytes[words->size - 1] == '\0' ? 0 : ECONNRESET;
}

/* Takes what dial gave, with errno as that left it. */
static int converse(int connection, struct words *words, struct diagnosis why) {
  int code, error = connection < 0 ? errno : exchange(connection, words);
  if (connection >= 0) close(connection);
  if (error == ENOMEM) {
    code = fail_plainly(why, DRMAA_ERRNO_NO_MEMORY);
  } else if (error) {
    errno = error;
    code = fail(why, DRMAA_ERRNO_DRM_COMMUNICATION_FAILURE, "cannot reach the session's agent, gridiron-drmaa: %m");
  } else {
    code = atoi(take(words));
    const char *reason = take(words);
    if (code) copy_out(why.text, why.size, reason);
  }
  if (code) discard(words);
  return code;
}

int call(struct words *words, struct diagnosis why) {
  lock();
  bool active = session.channel >= 0;
  int connection = active ? dial(session.channel) : -1;
  unlock();
  if (active) return converse(connection, words, why);
  discard(words);
  return fail_plainly(why, DRMAA_ERRNO_NO_ACTIVE_SESSION);
}

/* These two need the lock. */
static void leave(void) {
  if (session.founder == getpid()) shutdown(session.channel, SHUT_RDWR);
  close(session.channel);
  session.channel = -1;
  session.contact[0] = '\0';
}

static int begin(const char *contact, struct diagnosis why) {
  if (session.channel >= 0 && session.founder == getpid()) return fail_plainly(why, DRMAA_ERRNO_ALREADY_ACTIVE_SESSION);
  if (session.channel >= 0) leave();
  if ((session.channel = start_agent()) < 0) return fail(why, DRMAA_ERRNO_DRMS_INIT_FAILED, "cannot start %s: %m", agent_path);
  session.founder = getpid();
  struct words words = {0};
  add(&words, "init");
  add(&words, contact ? contact : "");
  int code = converse(dial(session.channel), &words, why);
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
  bool active = session.channel >= 0;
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
