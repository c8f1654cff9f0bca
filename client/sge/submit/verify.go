package submit

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"gridiron/client/sge/options"
	"gridiron/client/sge/syntax"
	"gridiron/proto/pb"
)

// describe prints a job for -verify, with the labels of qstat -j.
func describe(number string, request *pb.SubmitRequest) {
	spec := request.Spec
	files, mail := spec.Files, spec.Mail
	line := func(label, value string) {
		if value != "" {
			say(os.Stdout, "%-27s %s", label+":", value)
		}
	}
	line("job_number", number)
	for _, binding := range request.Environment.GetIdentity() {
		if strings.HasPrefix(binding.Name, "SGE_O_") {
			line(strings.Replace(strings.ToLower(binding.Name), "logname", "log_name", 1), string(binding.Otherwise))
		}
	}
	line("execution_time", when(spec.NotBefore != nil, spec.NotBefore.AsTime().Local().Format(time.ANSIC)))
	line("account", spec.Account)
	line("cwd", string(files.Directory))
	line("stderr_path_list", formatPaths(files.Error, "NONE:"))
	line("reserve", when(spec.Reserve, "y"))
	line("merge", when(files.Merge, "y"))
	line("hard resource_list", syntax.FormatResources(spec.Hard.Resources))
	line("soft resource_list", syntax.FormatResources(spec.Soft.Resources))
	line("mail_options", when(mail.OnAbort, "a")+when(mail.OnBegin, "b")+when(mail.OnEnd, "e")+when(mail.OnSuspend, "s"))
	line("mail_list", strings.Join(mail.Recipients, ","))
	line("notify", strings.ToUpper(fmt.Sprint(spec.Notify)))
	line("job_name", string(spec.Name))
	line("stdout_path_list", formatPaths(files.Output, "NONE:"))
	line("stdin_path_list", formatPaths(files.Input, "NONE:"))
	line("priority", when(spec.Priority != 0, fmt.Sprint(spec.Priority)))
	line("hard_queue_list", strings.Join(spec.Hard.Queues, ","))
	line("soft_queue_list", strings.Join(spec.Soft.Queues, ","))
	line("master hard queue_list", strings.Join(spec.MasterQueues, ","))
	line("restart", when(spec.Rerunnable != nil, cmp.Or(when(spec.GetRerunnable(), "y"), "n")))
	line("shell_list", formatPaths(spec.Command.Shell, ""))
	line("env_list", formatVariables(request.Environment.GetExported()))
	line("job_args", formatList(spec.Command.Arguments))
	line("script_size", when(request.Script != nil, fmt.Sprint(len(request.Script))))
	line("script_file", string(spec.Command.Path))
	if spec.Parallelism != nil {
		line("parallel environment", strings.Replace(options.FormatParallelism(spec.Parallelism), " ", " range: ", 1))
	}
	line("jid_predecessor_list (req)", formatList(spec.After))
	line("ja_ad_predecessor_list (req)", formatList(spec.AfterTasks))
	line("project", spec.Project)
	line("job-array tasks", syntax.FormatArray(spec.Tasks))
	line("maximum concurrency", when(spec.TaskConcurrency > 0, fmt.Sprint(spec.TaskConcurrency)))
	line("context", formatVariables(spec.Context))
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func formatList(items [][]byte) string { return string(bytes.Join(items, []byte(","))) }

func formatPaths(paths []*pb.HostPath, staging string) string {
	items := make([][]byte, len(paths))
	for i, path := range paths {
		items[i] = fmt.Appendf(nil, "%s:%s%s", cmp.Or(path.Host, "NONE"), staging, path.Path)
	}
	return formatList(items)
}

func formatVariables(variables []*pb.Variable) string {
	items := make([][]byte, len(variables))
	for i, variable := range variables {
		items[i] = fmt.Appendf(nil, "%s=%s", variable.Name, variable.Value)
	}
	return formatList(items)
}
