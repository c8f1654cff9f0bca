/* Torque's task manager, with which a job starts programs on its hosts. Link with `pbs-config --libs`. */
#ifndef TM_H
#define TM_H

#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A node is a processor: a line of $PBS_NODEFILE, counted from 0. */
typedef int tm_node_id;
typedef int tm_host_id;
typedef int tm_event_t;
typedef unsigned int tm_task_id;

#define TM_ERROR_NODE ((tm_node_id)-1)
#define TM_NULL_EVENT ((tm_event_t)0)
#define TM_ERROR_EVENT ((tm_event_t)-1)
#define TM_NULL_TASK ((tm_task_id)0)
#define TM_POLL_NOWAIT 0
#define TM_POLL_WAIT 1

#define TM_SUCCESS 0
#define TM_ESYSTEM 17000
#define TM_ENOEVENT 17001
#define TM_ENOTCONNECTED 17002
#define TM_EUNKNOWNCMD 17003
#define TM_ENOTIMPLEMENTED 17004
#define TM_EBADENVIRONMENT 17005
#define TM_ENOTFOUND 17006
#define TM_BADINIT 17007
#define TM_EPERM 17008

struct tm_roots {
  tm_task_id tm_me, tm_parent;
  int tm_nnodes, tm_ntasks, tm_taskpoolid;
  tm_task_id *tm_tasklist;
};

int tm_init(void *unused, struct tm_roots *roots);
/* The tasks run on, until they or the job end. */
int tm_finalize(void);
/* The caller frees the list. */
int tm_nodeinfo(tm_node_id **list, int *count);
int tm_atnode(tm_task_id task, tm_node_id *node);

/* These return at once. Their results are written when tm_poll delivers the event, so the places for them must last until then. */
int tm_spawn(int argc, char *argv[], char *envp[], tm_node_id where, tm_task_id *task, tm_event_t *event);
/* The status is the exit code, or 256 plus the signal. */
int tm_obit(tm_task_id task, int *status, tm_event_t *event);
int tm_kill(tm_task_id task, int signal, tm_event_t *event);
int tm_taskinfo(tm_node_id node, tm_task_id *list, int capacity, int *count, tm_event_t *event);
/* The five words of uname -snrvm, and a colon. */
int tm_rescinfo(tm_node_id node, char *text, int size, tm_event_t *event);

/* Delivers one event, and its error. Without wait, the event is TM_NULL_EVENT if none is ready. */
int tm_poll(tm_event_t must_be_null_event, tm_event_t *event, int wait, int *tm_errno);

/* These give TM_ENOTIMPLEMENTED. */
typedef struct tm_whattodo tm_whattodo_t;
int tm_adopt(char *job, int how, pid_t pid);
int tm_alloc(char *resources, tm_event_t *event);
int tm_create_event(tm_event_t *event);
int tm_dealloc(tm_node_id node, tm_event_t *event);
int tm_destroy_event(tm_event_t *event);
int tm_notify(int signal);
int tm_publish(char *name, void *data, int size, tm_event_t *event);
int tm_register(tm_whattodo_t *what, tm_event_t *event);
int tm_subscribe(tm_task_id task, char *name, void *data, int capacity, int *size, tm_event_t *event);

#ifdef __cplusplus
}
#endif
#endif
