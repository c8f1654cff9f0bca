// Package mompriv takes over a node's mom_priv folder from Torque: its prologues and epilogues, and the health check in its config.
package mompriv

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/execd/fsguard"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// Default is where Torque has the folder.
const Default = "/var/spool/torque/mom_priv"

// Script is one of the programs that Torque runs around each job.
type Script struct {
	Name string
	step pb.Step
	// parallel scripts run on a job's other hosts, and the rest on its first.
	parallel bool
	asOwner  bool
}

// scripts are in the order in which they run.
var scripts = []Script{
	{Name: "prologue", step: pb.Step_STEP_NODE_PROLOGUE},
	{Name: "prologue.user", step: pb.Step_STEP_NODE_PROLOGUE, asOwner: true},
	{Name: "prologue.parallel", step: pb.Step_STEP_NODE_PROLOGUE, parallel: true},
	{Name: "prologue.user.parallel", step: pb.Step_STEP_NODE_PROLOGUE, parallel: true, asOwner: true},
	{Name: "epilogue.precancel", step: pb.Step_STEP_PRECANCEL, asOwner: true},
	{Name: "epilogue.user", step: pb.Step_STEP_NODE_EPILOGUE, asOwner: true},
	{Name: "epilogue", step: pb.Step_STEP_NODE_EPILOGUE},
	{Name: "epilogue.user.parallel", step: pb.Step_STEP_NODE_EPILOGUE, parallel: true, asOwner: true},
	{Name: "epilogue.parallel", step: pb.Step_STEP_NODE_EPILOGUE, parallel: true},
}

// Folder is what a mom_priv folder holds at one moment.
type Folder struct {
	Path string
	Config
	Scripts []Script
}

// Read reads a folder. One that does not exist is empty, and so is the path "".
func Read(path string) (Folder, error) {
	if path == "" {
		return Folder{}, nil
	}
	return fsguard.Guard(path, func() (Folder, error) {
		entries, err := os.ReadDir(path)
		if err != nil {
			return Folder{}, unlessMissing(err)
		}
		file := filepath.Join(path, "config")
		text, err := os.ReadFile(file)
		folder := Folder{Path: path, Config: parseConfig(file, string(text))}
		for _, script := range scripts {
			if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == script.Name }) {
				folder.Scripts = append(folder.Scripts, script)
			}
		}
		for _, entry := range entries {
			if name := entry.Name(); isScriptLike(name) && !slices.ContainsFunc(scripts, func(s Script) bool { return s.Name == name }) {
				folder.Ignored = append(folder.Ignored, filepath.Join(path, name)+": no script of that name is run")
			}
		}
		return folder, unlessMissing(err)
	})
}

// isScriptLike is true of a script for one job type, such as prologue.mpi, which Torque would run.
func isScriptLike(name string) bool {
	return strings.HasPrefix(name, "prologue.") || strings.HasPrefix(name, "epilogue.")
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// vet drops the scripts that Torque would refuse to run, and notes them in Ignored. No job may start without its prologue, so that is an error.
func (f *Folder) vet() error {
	var usable []Script
	for _, script := range f.Scripts {
		path := filepath.Join(f.Path, script.Name)
		info, err := fsguard.Guard(f.Path, func() (fs.FileInfo, error) { return os.Stat(path) })
		if err == nil {
			err = f.checkMode(path, info, script.asOwner)
		}
		switch {
		case err == nil:
			usable = append(usable, script)
		case errors.Is(err, fs.ErrNotExist):
			f.Ignored = append(f.Ignored, path+" is a link that leads nowhere")
		case script.step == pb.Step_STEP_NODE_PROLOGUE:
			return err
		default:
			f.Ignored = append(f.Ignored, err.Error())
		}
	}
	f.Scripts = usable
	return nil
}

func (f *Folder) checkMode(path string, info fs.FileInfo, asOwner bool) error {
	const runByAnybody, writtenByOthers, runByOthers = 0o111, 0o022, 0o005
	stat, _ := info.Sys().(*syscall.Stat_t)
	switch mode := info.Mode(); {
	case !mode.IsRegular() || mode&runByAnybody == 0:
		return fmt.Errorf("%s is not an executable file", path)
	case f.reducedChecks:
	case stat.Uid != 0 && int(stat.Uid) != os.Getuid() || mode&writtenByOthers != 0:
		return fmt.Errorf("%s must belong to root, and be writable by nobody else", path)
	case asOwner && mode&runByOthers != runByOthers:
		return fmt.Errorf("%s must be readable and executable by all users", path)
	}
	return nil
}

// AddHooks gives a grant with the folder's scripts among its hooks. Those that do not run as the job's owner run as admin.
func (f *Folder) AddHooks(grant *pb.Grant, host, admin string) *pb.Grant {
	grant = proto.CloneOf(grant)
	list, first := reslist.Of(grant.Spec).Shown(), grant.Allocation.Shares[0].Host == host
	grant.ResourceList = list.String()
	var variables []*pb.Variable
	for _, v := range [][2]string{{"PBS_RESOURCE_NODES", list.Value("nodes")}, {"PBS_RESOURCE_GRES", list.Value("gres")}} {
		if v[1] != "" {
			variables = append(variables, &pb.Variable{Name: []byte(v[0]), Value: []byte(v[1])})
		}
	}
	for _, script := range f.Scripts {
		if script.parallel == first {
			continue
		}
		hook := &pb.Hook{
			Step: script.step, User: admin, Words: []string{filepath.Join(f.Path, script.Name)}, Directory: []byte(f.Path),
			Timeout: durationpb.New(f.scriptTimeout), Variables: variables,
		}
		if script.asOwner {
			hook.User, hook.Directory = grant.Owner.Name, nil
		}
		// A script that is also configured as the prolog or the epilog runs only once.
		grant.Hooks = slices.DeleteFunc(grant.Hooks, func(other *pb.Hook) bool {
			return (other.Step == pb.Step_STEP_PROLOG || other.Step == pb.Step_STEP_EPILOG) && slices.Equal(other.Words, hook.Words)
		})
		grant.Hooks = append(grant.Hooks, hook)
	}
	return grant
}
