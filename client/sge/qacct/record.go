package qacct

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"syscall"
	"time"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/policy/accounting"
)

const undefined = "undefined"

// writeRecord keeps the classic order, and the trailing blanks that some fields have.
func writeRecord(out io.Writer, r *accounting.Record, array bool) {
	fmt.Fprintln(out, strings.Repeat("=", 62))
	for _, row := range [...]struct{ key, value string }{
		{"qname", text(r.Queue)},
		{"hostname", text(r.Host)},
		{"group", text(r.Group)},
		{"owner", text(r.Owner)},
		{"project", text(r.Project)},
		{"department", text(r.Department)},
		{"jobname", text(r.Name)},
		{"jobnumber", integer(r.Job)},
		{"taskid", render.IfElse(array || r.Task != 0, integer(r.Task), undefined)},
		{"account", text(r.Account)},
		{"priority", integer(r.Priority)},
		{"qsub_time", render.IfElse(r.Submitted != 0, date(r.Submitted), "-/-")},
		{"start_time", render.IfElse(r.Started != 0, date(r.Started), "-/-")},
		{"end_time", render.IfElse(r.Ended != 0, date(r.Ended), "-/-")},
		{"granted_pe", text(r.ParallelEnvironment)},
		{"slots", integer(r.Slots)},
		{"failed", failure(r.Failed)},
		{"exit_status", exitStatus(r.ExitStatus)},
		{"ru_wallclock", fmt.Sprintf("%ds", r.Wallclock)},
		{"ru_utime", seconds(r.UserTime)},
		{"ru_stime", seconds(r.SystemTime)},
		{"ru_maxrss", size(r.MaxRSS * 1024)},
		{"ru_ixrss", size(float64(r.SharedText))},
		{"ru_ismrss", size(float64(r.SharedMemory))},
		{"ru_idrss", size(float64(r.UnsharedData))},
		{"ru_isrss", size(float64(r.Stack))},
		{"ru_minflt", integer(r.MinorFaults)},
		{"ru_majflt", integer(r.MajorFaults)},
		{"ru_nswap", integer(r.Swaps)},
		{"ru_inblock", integer(int64(r.BlocksIn))},
		{"ru_oublock", integer(r.BlocksOut)},
		{"ru_msgsnd", integer(r.MessagesSent)},
		{"ru_msgrcv", integer(r.MessagesReceived)},
		{"ru_nsignals", integer(r.Signals)},
		{"ru_nvcsw", integer(r.VoluntarySwitches)},
		{"ru_nivcsw", integer(r.InvoluntarySwitches)},
		{"cpu", seconds(r.CPU)},
		{"mem", size(r.Memory*accounting.Gigabyte) + "s"},
		{"io", size(r.IO * accounting.Gigabyte)},
		{"iow", seconds(r.IOWait)},
		{"maxvmem", size(r.PeakMemory)},
		{"arid", render.IfElse(r.AdvanceReservation != 0, integer(r.AdvanceReservation), undefined)},
		{"ar_sub_time", render.IfElse(r.AdvanceReservationSubmittedAt != 0, date(r.AdvanceReservationSubmittedAt), undefined)},
		{"category", cli.Printable(r.Category)},
	} {
		fmt.Fprintf(out, "%-13s%s\n", row.key, row.value)
	}
}

func text(value string) string { return fmt.Sprintf("%-20s", cli.Printable(value)) }

func integer(number int64) string { return text(strconv.FormatInt(number, 10)) }

func seconds(number float64) string { return fmt.Sprintf("%.3fs", number) }

func date(unix int64) string { return time.Unix(unix, 0).Format(time.ANSIC) }

func size(bytes float64) string {
	units := []string{"B", "KB", "MB", "GB", "TB"}
	for ; bytes >= 1024 && len(units) > 1; units = units[1:] {
		bytes /= 1024
	}
	return fmt.Sprintf("%.3f%s", bytes, units[0])
}

func failure(code accounting.Failure) string {
	if code == accounting.NoFailure {
		return "0    "
	}
	return fmt.Sprintf("%-3d : %s", code, code)
}

func exitStatus(status int64) string {
	const lastNamedSignal = 31
	if status <= 128 || status > 128+lastNamedSignal {
		return integer(status)
	}
	name := syscall.Signal(status - 128).String()
	return fmt.Sprintf("%s (%s%s)", integer(status), strings.ToUpper(name[:1]), name[1:])
}
