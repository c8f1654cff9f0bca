/* Torque's batch calls. Link with `pbs-config --libs`. */
#ifndef _PBS_IFL_DEF
#define _PBS_IFL_DEF

#include <sys/socket.h>

/* The attributes of a job that can be set, most by the letter of qsub's option. */
#define ATTR_a "Execution_Time"
#define ATTR_A "Account_Name"
#define ATTR_c "Checkpoint"
#define ATTR_e "Error_Path"
#define ATTR_g "group_list"
#define ATTR_h "Hold_Types"
#define ATTR_j "Join_Path"
#define ATTR_k "Keep_Files"
#define ATTR_l "Resource_List"
#define ATTR_m "Mail_Points"
#define ATTR_M "Mail_Users"
#define ATTR_N "Job_Name"
#define ATTR_o "Output_Path"
#define ATTR_p "Priority"
#define ATTR_q "destination"
#define ATTR_r "Rerunable"
#define ATTR_S "Shell_Path_List"
#define ATTR_t "job_array_request"
#define ATTR_u "User_List"
#define ATTR_v "Variable_List"
#define ATTR_args "job_arguments"
#define ATTR_depend "depend"
#define ATTR_init_work_dir "init_work_dir"
#define ATTR_name "Job_Name"
#define ATTR_stagein "stagein"
#define ATTR_stageout "stageout"
#define ATTR_umask "umask"

/* Those that only describe it. */
#define ATTR_array_id "job_array_id"
#define ATTR_comment "comment"
#define ATTR_comp_time "comp_time"
#define ATTR_ctime "ctime"
#define ATTR_egroup "egroup"
#define ATTR_etime "etime"
#define ATTR_euser "euser"
#define ATTR_exec_gpus "exec_gpus"
#define ATTR_exechost "exec_host"
#define ATTR_exitstat "exit_status"
#define ATTR_inter "interactive"
#define ATTR_mtime "mtime"
#define ATTR_owner "Job_Owner"
#define ATTR_qtime "qtime"
#define ATTR_queue "queue"
#define ATTR_sched_hint "sched_hint"
#define ATTR_server "server"
#define ATTR_session "session_id"
#define ATTR_start_count "start_count"
#define ATTR_start_time "start_time"
#define ATTR_state "job_state"
#define ATTR_submit_args "submit_args"
#define ATTR_submit_host "submit_host"
#define ATTR_total_runtime "total_runtime"
#define ATTR_used "resources_used"

/* Queues and the server. */
#define ATTR_aclgren "acl_group_enable"
#define ATTR_aclgroup "acl_groups"
#define ATTR_aclhost "acl_hosts"
#define ATTR_aclhten "acl_host_enable"
#define ATTR_acluren "acl_user_enable"
#define ATTR_acluser "acl_users"
#define ATTR_count "state_count"
#define ATTR_dfltque "default_queue"
#define ATTR_enable "enabled"
#define ATTR_fromroute "from_route_only"
#define ATTR_keepcompleted "keep_completed"
#define ATTR_killdelay "kill_delay"
#define ATTR_managers "managers"
#define ATTR_maxgrprun "max_group_run"
#define ATTR_maxque "max_queuable"
#define ATTR_maxrun "max_running"
#define ATTR_maxuserque "max_user_queuable"
#define ATTR_maxuserrun "max_user_run"
#define ATTR_operators "operators"
#define ATTR_pbsversion "pbs_version"
#define ATTR_qtype "queue_type"
#define ATTR_queryother "query_other_jobs"
#define ATTR_rescassn "resources_assigned"
#define ATTR_rescavail "resources_available"
#define ATTR_rescdflt "resources_default"
#define ATTR_rescmax "resources_max"
#define ATTR_rescmin "resources_min"
#define ATTR_routedest "route_destinations"
#define ATTR_scheduling "scheduling"
#define ATTR_start "started"
#define ATTR_status "server_state"
#define ATTR_total "total_jobs"

/* Nodes. */
#define ATTR_NODE_gpus "gpus"
#define ATTR_NODE_jobs "jobs"
#define ATTR_NODE_note "note"
#define ATTR_NODE_np "np"
#define ATTR_NODE_ntype "ntype"
#define ATTR_NODE_properties "properties"
#define ATTR_NODE_state "state"
#define ATTR_NODE_status "status"

/* The states of a node. */
#define ND_busy "busy"
#define ND_down "down"
#define ND_free "free"
#define ND_job_exclusive "job-exclusive"
#define ND_job_sharing "job-sharing"
#define ND_offline "offline"
#define ND_reserve "reserve"
#define ND_state_unknown "state-unknown"

/* Holds and signals. */
#define NO_HOLD "n"
#define USER_HOLD "u"
#define OTHER_HOLD "o"
#define SYSTEM_HOLD "s"
#define SIG_RESUME "resume"
#define SIG_SUSPEND "suspend"

/* For the argument extend. */
#define ARRAY_RANGE "array_range="
#define DELASYNC "delasync"
#define DELDELAY "deldelay="
#define DELPURGE "delpurge="
#define EXECQUEONLY "exec_queue_only"
#define RERUNFORCE "force"

/* For pbs_manager. */
#define MGR_CMD_CREATE 0
#define MGR_CMD_DELETE 1
#define MGR_CMD_SET 2
#define MGR_CMD_UNSET 3
#define MGR_OBJ_SERVER 0
#define MGR_OBJ_QUEUE 1
#define MGR_OBJ_JOB 2
#define MGR_OBJ_NODE 3

/* Sizes for callers' buffers. */
#define PBS_MAXHOSTNAME 1024
#define PBS_MAXSERVERNAME 1024
#define PBS_MAXDEST 1024
#define PBS_MAXSVRJOBID 1046
#define PBS_MAXCLTJOBID 2084

#ifdef __cplusplus
extern "C" {
#endif

enum batch_op { SET, UNSET, INCR, DECR, EQ, NE, GE, GT, LE, LT, DFLT, MERGE, INCR_OLD, SET_PLUGIN };

/* Resource_List.walltime is the name "Resource_List" and the resource "walltime". Most attributes have no resource. */
struct attrl {
  struct attrl *next;
  char *name, *resource, *value;
  enum batch_op op;
};

struct attropl {
  struct attropl *next;
  char *name, *resource, *value;
  enum batch_op op;
};

struct batch_status {
  struct batch_status *next;
  char *name;
  struct attrl *attribs;
  char *text;
};

/* The server that was last connected to. */
extern char *pbs_server;

char *pbs_default(void);
char *pbs_get_server_list(void);
/* Empty: a standby server takes over under the same name. */
char *pbs_fbserver(void);
int pbs_query_max_connections(void);

/* Gives a handle from 1 up, or minus an error. NULL and "" mean the default server. */
int pbs_connect(char *server);
int pbs_disconnect(int handle);
/* Why the last request failed, or NULL. The caller may free it. */
char *pbs_geterrmsg(int handle);

/* These give NULL after an error. The caller frees the result, which is one block. */
char *pbs_submit(int handle, struct attropl *attributes, char *script, char *queue, char *extend);
char *pbs_locjob(int handle, char *job, char *extend);
char **pbs_selectjob(int handle, struct attropl *criteria, char *extend);

/* NULL or "" names all. These give NULL after an error, and for an empty list. */
struct batch_status *pbs_statjob(int handle, char *job_or_queue, struct attrl *wanted, char *extend);
struct batch_status *pbs_statnode(int handle, char *node, struct attrl *wanted, char *extend);
struct batch_status *pbs_statque(int handle, char *queue, struct attrl *wanted, char *extend);
struct batch_status *pbs_statserver(int handle, struct attrl *wanted, char *extend);
struct batch_status *pbs_selstat(int handle, struct attropl *criteria, char *extend);
void pbs_statfree(struct batch_status *list);

/* These give what they leave in pbs_errno. */
int pbs_alterjob(int handle, char *job, struct attrl *attributes, char *extend);
int pbs_alterjob_async(int handle, char *job, struct attrl *attributes, char *extend);
int pbs_asyrunjob(int handle, char *job, char *hosts, char *extend);
int pbs_deljob(int handle, char *job, char *extend);
int pbs_holdjob(int handle, char *job, char *holds, char *extend);
int pbs_manager(int handle, int command, int kind, char *name, struct attropl *attributes, char *extend);
int pbs_movejob(int handle, char *job, char *queue, char *extend);
int pbs_rerunjob(int handle, char *job, char *extend);
int pbs_rlsjob(int handle, char *job, char *holds, char *extend);
int pbs_runjob(int handle, char *job, char *hosts, char *extend);
int pbs_sigjob(int handle, char *job, char *signal, char *extend);
int pbs_sigjobasync(int handle, char *job, char *signal, char *extend);

/* These fail with PBSE_NOSUP. */
typedef int resource_t;
char *avail(int handle, char *resources);
int pbs_checkpointjob(int handle, char *job, char *extend);
int pbs_gpumode(int handle, char *node, char *gpu, int mode);
int pbs_msgjob(int handle, char *job, int stream, char *message, char *extend);
int pbs_orderjob(int handle, char *job, char *other, char *extend);
int pbs_rescquery(int handle, char **resources, int count, int *available, int *allocated, int *reserved, int *down);
int pbs_rescrelease(int handle, resource_t reservation);
int pbs_rescreserve(int handle, char **resources, int count, resource_t *reservation);
int pbs_stagein(int handle, char *job, char *hosts, char *extend);
int pbs_submit_hash_ext(int handle, void *attributes, void *resources, char *script, char *queue, char *extend, char **job, char **message);
int pbs_terminate(int handle, int manner, char *extend);
int totpool(int handle, int update);
char *trq_get_if_name(void);
int trq_set_preferred_network_interface(char *name, struct sockaddr *address);
int usepool(int handle, int update);

#ifdef __cplusplus
}
#endif
#endif
