/* Starting an agent, and calling it. */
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

#include "agent.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
char agent_path[PATH_MAX];

void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }

/* The library may have been named by a relative path, so this cannot wait. */
__attribute__((constructor)) static void load(void) {
  Dl_info library;
  char *path = dladdr(&mutex, &library) ? realpath(library.dli_fname, NULL) : NULL;
  if (path) snprintf(agent_path, sizeof agent_path, "%.*s/../../libexec/gridiron-commands", (int)(strrchr(path, '/') - path), path);
  free(path);
  pthread_atfork(lock, unlock, unlock);
}

/* The child only starts the agent proper, and is gone on return. */
int start_agent(struct agent *agent, char *name) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) return errno;
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  pid_t child;
  int error = posix_spawn_file_actions_adddup2(&files, ends[1], STDIN_FILENO);
  if (!error) error = posix_spawn(&child, agent_path, &files, NULL, (char *[]){name, NULL}, environ);
  posix_spawn_file_actions_destroy(&files);
  close(ends[1]);
  if (error) {
    close(ends[0]);
    return error;
  }
  TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
  *agent = (struct agent){ends[0], getpid()};
  return 0;
}

void leave_agent(struct agent *agent) {
  if (agent->founder == getpid()) shutdown(agent->channel, SHUT_RDWR);
  if (agent->founder) close(agent->channel);
  *agent = (struct agent){0};
}

int dial(const struct agent *agent) {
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
  int error = TEMP_FAILURE_RETRY(sendmsg(agent->channel, &message, MSG_NOSIGNAL)) < 0 ? errno : 0;
  close(ends[1]);
  if (error) close(ends[0]);
  errno = error;
  return error ? -1 : ends[0];
}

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

int converse(int connection, struct words *words) {
  if (connection < 0) return errno;
  int error = exchange(connection, words);
  close(connection);
  return error;
}
