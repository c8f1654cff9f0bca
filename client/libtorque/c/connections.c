/* Connections to the server. Each has an agent, which acts as the user that the program was when it connected. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

enum { MAX_CONNECTIONS = 256 };

/* The lock guards these. The first is never used, since callers take the handle 0 for a failure. */
static struct connection {
  struct agent agent;
  char *failure;
} connections[MAX_CONNECTIONS + 1];

static char last_server[PBS_MAXSERVERNAME + 1], default_server[PBS_MAXSERVERNAME + 1];
char *pbs_server = last_server;

/* Needs the lock. */
static struct connection *find(int handle) {
  return handle > 0 && handle <= MAX_CONNECTIONS && connections[handle].agent.founder ? &connections[handle] : NULL;
}

struct words request_of(const char *const *texts, size_t count) {
  struct words words = {0};
  for (size_t i = 0; i < count; i++) add(&words, texts[i] ? texts[i] : "");
  return words;
}

int ask(int handle, struct words *words) {
  lock();
  struct connection *connection = find(handle);
  int call = connection ? dial(&connection->agent) : -1;
  unlock();
  if (!connection) {
    discard(words);
    return pbs_errno = PBSE_IVALREQ;
  }
  int error = converse(call, words);
  int code = error == ENOMEM ? PBSE_MEM_MALLOC : error ? PBSE_PROTOCOL : take_number(words);
  const char *reason = error ? strerror(error) : take(words);
  lock();
  free(connection->failure);
  connection->failure = code && reason ? strdup(reason) : NULL;
  unlock();
  if (code) discard(words);
  return pbs_errno = code;
}

/* Gives a handle, or minus an error. */
static int open_connection(void) {
  lock();
  int handle = 1;
  while (find(handle)) handle++;
  int error = handle > MAX_CONNECTIONS ? PBSE_NOCONNECTS : start_agent(&connections[handle].agent, "gridiron-libtorque");
  unlock();
  return error ? -error : handle;
}

/* Keeps the server's name, which the request gives. */
static int ask_name(int handle, struct words words, char *name) {
  int code = ask(handle, &words);
  lock();
  /* Another thread may be reading the name, which seldom changes. */
  const char *answer = take(&words);
  if (answer && strcmp(name, answer)) snprintf(name, PBS_MAXSERVERNAME + 1, "%s", answer);
  unlock();
  discard(&words);
  return code;
}

int pbs_connect(char *server) {
  int handle = open_connection();
  int code = handle < 0 ? -handle : ask_name(handle, REQUEST("connect", server), last_server);
  if (!code) return handle;
  pbs_disconnect(handle);
  /* As in Torque, a server that is down is the system's error, and those stay out of pbs_errno. */
  if (code == PBSE_PROTOCOL) code = ECONNREFUSED;
  pbs_errno = code > PBSE_ ? code : PBSE_NONE;
  return -code;
}

int pbs_disconnect(int handle) {
  lock();
  struct connection *connection = find(handle);
  if (connection) {
    leave_agent(&connection->agent);
    free(connection->failure);
    connection->failure = NULL;
  }
  unlock();
  return connection ? PBSE_NONE : PBSE_IVALREQ;
}

char *pbs_geterrmsg(int handle) {
  lock();
  struct connection *connection = find(handle);
  char *failure = connection && connection->failure ? strdup(connection->failure) : NULL;
  unlock();
  return failure;
}

char *pbs_default(void) {
  int handle = open_connection();
  int code = handle < 0 ? PBSE_NOSERVER : ask_name(handle, REQUEST("default"), default_server);
  pbs_disconnect(handle);
  pbs_errno = code;
  return code ? NULL : default_server;
}

char *pbs_get_server_list(void) { return pbs_default(); }
char *pbs_fbserver(void) { return ""; }
int pbs_query_max_connections(void) { return MAX_CONNECTIONS; }
