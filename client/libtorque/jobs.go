package libtorque

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"gridiron/client/render"
	"gridiron/client/script"
	"gridiron/client/torque"
	"gridiron/client/torque/control"
	"gridiron/client/torque/pbs"
	"gridiron/client/torque/submit"
	"gridiron/execd/host/passwd"
	"gridiron/policy/id"
	"gridiron/policy/jobattr"
	"gridiron/proto/wire"
)

// The calls that make and change jobs.

// goHome makes relative paths start at home, as in Torque. The program's own $HOME may be that of whoever started it.
func (c *connection) goHome() error {
	account, err := passwd.ByUID(c.alive, uint32(os.Getuid()))
	if err != nil {
		return err
	}
	home := string(account.Home)
	_ = os.Chdir(home) // a service's account may have its home only on the nodes
	return errors.Join(os.Setenv("HOME", home), os.Setenv("PWD", home))
}

func readScript(folder, path string) (*script.File, error) {
	if !filepath.IsAbs(path) {
		path = folder + "/" + path
	}
	// A name such as /dev/stdin would mean this process's.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New(path + " is not a plain file")
	}
	return script.Open(path, wire.MaxScript)
}

// submit takes the program's folder, the script, the queue and the attributes.
func (c *connection) submit(args []string) ([]string, error) {
	warnOfExtension(args[0])
	file, err := readScript(args[1], args[2])
	if err != nil {
		return nil, badScript.With(err.Error())
	}
	if err := c.goHome(); err != nil {
		return nil, err
	}
	given := readValues(args[4:])
	if queue := args[3]; !isBlank(queue) {
		given = append(given, jobattr.Attribute{Name: "destination", Value: queue})
	}
	job, err := submit.FromAttributes(file, given)
	if err != nil {
		return nil, err
	}
	if job.Server != os.Getenv("PBS_DEFAULT") { // pbs_connect has had the last word on that
		if err := submit.CheckServer(c.cluster, job.Server); err != nil {
			return nil, err
		}
	}
	response, err := c.cluster.Submit(c.alive, job.SubmitRequest)
	if err != nil {
		return nil, err
	}
	warn(append(job.Warnings, response.Warnings...)...)
	return []string{pbs.ID{Job: id.Job(response.Job), Array: len(job.Spec.Tasks) > 0, Server: response.Head}.String()}, nil
}

func (c *connection) alterJob(args []string) ([]string, error) {
	warnOfExtension(args[0])
	if err := c.goHome(); err != nil {
		return nil, err
	}
	return nil, submit.Alter(c.cluster, args[1], readValues(args[2:]))
}

func (c *connection) moveJob(args []string) ([]string, error) {
	warnOfExtension(args[0])
	if queue, _, _ := strings.Cut(args[2], "@"); queue == "" {
		return nil, pbs.UnknownQueue.With("name a queue")
	}
	return nil, submit.Alter(c.cluster, args[1], []jobattr.Attribute{{Name: "destination", Value: args[2]}})
}

func (c *connection) control(action control.Action, job string, options ...string) ([]string, error) {
	return nil, c.do(func(call *torque.Call) error { return action(call, options, job) })
}

const arrayRange = "array_range="

// deleteJob takes any extension that it does not know for a message to the job's owner, as Torque does.
func (c *connection) deleteJob(args []string) ([]string, error) {
	var options []string
	switch name, value, _ := strings.Cut(args[0], "="); {
	case isBlank(args[0]), name == "delasync":
	case name == "delpurge":
		options = []string{"-p"}
	case name == "deldelay":
		options = []string{"-W", value}
	case name+"=" == arrayRange:
		options = []string{"-t", value}
	default:
		options = []string{"-m", args[0]}
	}
	return c.control(control.Delete, args[1], options...)
}

func holdOptions(extend, holds string) []string {
	options := []string{"-h", cmp.Or(holds, "u")}
	if members, ranged := strings.CutPrefix(extend, arrayRange); ranged {
		return append(options, "-t", members)
	}
	warnOfExtension(extend)
	return options
}

func (c *connection) holdJob(args []string) ([]string, error) {
	return c.control(control.Hold, args[1], holdOptions(args[0], args[2])...)
}

func (c *connection) releaseJob(args []string) ([]string, error) {
	return c.control(control.Release, args[1], holdOptions(args[0], args[2])...)
}

func (c *connection) signalJob(args []string) ([]string, error) {
	warnOfExtension(args[0])
	return c.control(control.Signal, args[1], "-s", args[2])
}

func (c *connection) rerunJob(args []string) ([]string, error) {
	if args[0] == "force" {
		return c.control(control.Rerun, args[1], "-f")
	}
	warnOfExtension(args[0])
	return c.control(control.Rerun, args[1])
}

func (c *connection) runJob(args []string) ([]string, error) {
	warnOfExtension(args[0])
	return c.control(control.Start, args[1], render.If(!isBlank(args[2]), []string{"-H", args[2]})...)
}
