package wire

// A job that may launch outside a parallel environment tells its commands who it is through
// these, since scripts feel free to change the variables of their own dialect.
const (
	// TaskVariable holds the numbers of the job and the task, as JOB.TASK.
	TaskVariable = "GRIDIRON_TASK"
	// MachinesVariable holds the path of the machine file.
	MachinesVariable = "GRIDIRON_MACHINES"
)

// StatusKilled is what a shell makes of SIGKILL. It also stands for a status that was never heard, so that this is not taken for success.
const StatusKilled = 128 + 9
