/* Calls that mean nothing here. A program that names them, as pbs_python does, must still load. Each fails in the way that its callers expect. */
#include "../include/log.h"
#include "../include/rm.h"
#include "../include/tm.h"
#include "internal.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static int refuse(void) { return pbs_errno = PBSE_NOSUP; }

static int negative(void) {
  refuse();
  return -1;
}

static char *null(void) {
  refuse();
  return NULL;
}

char *avail(int handle, char *resources) { return null(); }
int pbs_checkpointjob(int handle, char *job, char *extend) { return refuse(); }
int pbs_gpumode(int handle, char *node, char *gpu, int mode) { return refuse(); }
int pbs_msgjob(int handle, char *job, int stream, char *message, char *extend) { return refuse(); }
int pbs_orderjob(int handle, char *job, char *other, char *extend) { return refuse(); }
int pbs_rescquery(int handle, char **resources, int count, int *available, int *allocated, int *reserved, int *down) { return refuse(); }
int pbs_rescrelease(int handle, resource_t reservation) { return refuse(); }
int pbs_rescreserve(int handle, char **resources, int count, resource_t *reservation) { return refuse(); }
int pbs_stagein(int handle, char *job, char *hosts, char *extend) { return refuse(); }
int pbs_submit_hash_ext(int handle, void *attributes, void *resources, char *script, char *queue, char *extend, char **job, char **message) { return refuse(); }
int pbs_terminate(int handle, int manner, char *extend) { return refuse(); }
int totpool(int handle, int update) { return negative(); }
char *trq_get_if_name(void) { return null(); }
int trq_set_preferred_network_interface(char *name, struct sockaddr *address) { return refuse(); }
int usepool(int handle, int update) { return negative(); }
/* Torque 4 had this in the place of pbs_submit_hash_ext. */
int pbs_submit_hash(void) { return refuse(); }

/* downrm and configrm must not write through error: before Torque 4, they had other arguments in its place. */
int openrm(char *host, unsigned int port) { return negative(); }
int closerm(int stream) { return negative(); }
int downrm(int *error, int stream) { return negative(); }
int configrm(int stream, int *error, char *file) { return negative(); }
int addreq(int stream, char *line) { return negative(); }
char *getreq(int stream) { return null(); }
int allreq(char *line) { return negative(); }
int activereq(void) { return negative(); }
int flushreq(void) { return negative(); }
void fullresp(int full) { refuse(); }

static int report(int *error) {
  if (error) *error = PBSE_NOSUP;
  return negative();
}

int closerm_err(int *error, int stream) { return report(error); }
int begin_rm_req(int stream, int *error, int count) { return report(error); }
int addreq_err(int stream, int *error, char *line) { return report(error); }

char *getreq_err(int *error, int stream) {
  report(error);
  return NULL;
}

int log_init(const char *suffix, const char *host) { return negative(); }
int log_open(char *file, char *folder) { return negative(); }
void log_close(int announce) { refuse(); }
void log_roll(int depth) { refuse(); }
long log_size(void) { return negative(); }
int log_remove_old(char *folder, unsigned long seconds) { return negative(); }
int chk_file_sec(const char *path, int is_folder, int sticky, int disallowed, int whole_path, char *message) { return refuse(); }
int setup_env(char *file) { return negative(); }
CPLUSPLUS_NAME(log_init, _Z8log_initPKcS0_);
CPLUSPLUS_NAME(chk_file_sec, _Z12chk_file_secPKciiiiPc);

int tm_adopt(char *job, int how, pid_t pid) { return TM_ENOTIMPLEMENTED; }
int tm_alloc(char *resources, tm_event_t *event) { return TM_ENOTIMPLEMENTED; }
int tm_create_event(tm_event_t *event) { return TM_ENOTIMPLEMENTED; }
int tm_dealloc(tm_node_id node, tm_event_t *event) { return TM_ENOTIMPLEMENTED; }
int tm_destroy_event(tm_event_t *event) { return TM_ENOTIMPLEMENTED; }
int tm_notify(int signal) { return TM_ENOTIMPLEMENTED; }
int tm_publish(char *name, void *data, int size, tm_event_t *event) { return TM_ENOTIMPLEMENTED; }
int tm_register(tm_whattodo_t *what, tm_event_t *event) { return TM_ENOTIMPLEMENTED; }
int tm_subscribe(tm_task_id task, char *name, void *data, int capacity, int *size, tm_event_t *event) { return TM_ENOTIMPLEMENTED; }
