// Package mauicfg reads maui.cfg into the objects that hold its policy, and writes those back in the same form.
package mauicfg

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// File is what a maui.cfg comes to.
type File struct {
	Objects config.Objects
	// Omitted says, with file and line, what is not carried over.
	Omitted []string

	// place is the FILE:LINE that is being read.
	place string
	// host spells a node's name as the cluster does.
	host func(name string) string
	// unsafe has the standing reservations that would hold other hosts or times than the file means, and places where each first appears.
	unsafe map[config.Key]bool
	places map[config.Key]string
	// recognised is set once a line has shown that the file is Maui's or Moab's.
	recognised bool
}

var parameters = config.Key{Kind: pb.Kind_KIND_PARAMETERS, Name: config.Global}

// Read fails only for a file that is no maui.cfg. Maui passes over a line that it cannot use, so such a line is left out.
func Read(path string, host func(name string) string) (*File, error) {
	f := &File{Objects: config.Objects{parameters: config.Template(parameters)}, host: host, unsafe: map[config.Key]bool{}, places: map[config.Key]string{}}
	pending := ""
	err := cli.LineScanner(cli.ScanLines).Each(path, func(number int, line string) error {
		if pending == "" {
			f.place = fmt.Sprintf("%s:%d", path, number)
		}
		if strings.HasPrefix(line, "#INCLUDE") {
			f.omit(line, "put that file's lines into this one")
		}
		line, _, _ = strings.Cut(line, "#")
		line, continued := strings.CutSuffix(strings.TrimSpace(line), `\`)
		pending += line + " "
		if !continued {
			f.readLine(pending)
			pending = ""
		}
		return nil
	})
	f.readLine(pending)
	if err == nil && !f.recognised {
		err = fmt.Errorf("%s: it has none of the settings of a maui.cfg", path)
	}
	f.dropUnsafe()
	return f, err
}

// Replace puts the file's objects in place of those that an earlier one has made.
func (f *File) Replace(in config.Objects) {
	maps.DeleteFunc(in, func(key config.Key, _ *pb.Object) bool { return slices.Contains(config.MauiKinds, key.Kind) })
	maps.Copy(in, f.Objects)
}

func (f *File) omit(what, why string) {
	f.Omitted = append(f.Omitted, fmt.Sprintf("%s: %.100s: %s", f.place, what, why))
}

var (
	lineForm     = pattern.LazyRegexp(`^([\w.]+)\s*(?:\[\s*([^\]]*?)\s*\])?\s*(.*)$`)
	spacedEquals = pattern.LazyRegexp(`\s+=\s*`)
	plumbing     = pattern.LazyRegexp(`^(SERVER(HOST|PORT|MODE|NAME)|SCHEDCFG|RM\w+|LOG\w+|STAT(S?DIR)|CHECKPOINT(FILE|INTERVAL|EXPIRATIONTIME)|CLIENT(CFG|TIMEOUT)|TOOLSDIR)$`)

	// synonyms are the other names that Maui takes for a parameter or an attribute.
	synonyms = map[string]string{
		"SYSTEMCFG": "SYSCFG", "SERVICEWEIGHT": "SERVWEIGHT", "RESOURCEWEIGHT": "RESWEIGHT", "XFWEIGHT": "XFACTORWEIGHT", "FAIRSHAREWEIGHT": "FSWEIGHT",
		"MAXJOBS": "MAXJOB", "MAXPROCS": "MAXPROC", "MAXNODES": "MAXNODE",
		"MAXJOBPERUSER": "MAXJOB[USER]", "MAXPROCPERUSER": "MAXPROC[USER]", "MAXNODEPERUSER": "MAXNODE[USER]",
		"WSTARTTIME": "STARTTIME", "WENDTIME": "ENDTIME", "MAXTIME": "TIMELIMIT", "PREEMPTIONPOLICY": "PREEMPTPOLICY",
	}
	// advice says what to do in place of a parameter.
	advice = map[string]string{
		"ADMIN1": "name managers with qmgr", "ADMIN2": "name operators with qmgr", "ADMIN3": "query_other_jobs says who sees all jobs",
		"RESOURCELIMITPOLICY": "a job that passes its limits is always ended", "ENFORCERESOURCELIMITS": "a job that passes its limits is always ended",
		"DEFERTIME": "a job that waits is tried again at every change",
	}
	// harmless attributes do not decide which hosts a standing reservation holds, nor when.
	harmless = []string{"ACCESS", "CHARGEACCOUNT", "DEPTH", "FLAGS", "JOBATTRLIST", "OWNER", "PRIORITY", "TRIGGER"}
)

const noSuchSetting = "there is no such setting in Gridiron"

func canonical(name string) string {
	name = strings.ToUpper(name)
	return cmp.Or(synonyms[name], name)
}

func (f *File) readLine(line string) {
	line = strings.TrimSpace(line)
	parts := lineForm().FindStringSubmatch(line)
	if parts == nil {
		if line != "" {
			f.omit(line, "it is not KEY VALUE or KEY[NAME] ATTRIBUTE=VALUE")
		}
		return
	}
	name, index, rest := canonical(parts[1]), parts[2], parts[3]
	switch key, indexed := f.keyOf(name, index); {
	case indexed:
		f.readAttributes(key, name+"["+index+"]", rest)
	case plumbing().MatchString(name):
		f.recognised = true
		f.omit(name, "it concerns Maui's own daemon")
	case index != "" && index != "0":
		f.omit(name+"["+index+"]", noSuchSetting)
	default:
		if err := f.set(parameters, name, strings.Join(strings.Fields(rest), " ")); err != nil {
			f.omit(name, cmp.Or(advice[name], err.Error()))
		}
	}
}

// keyOf gives the object that a line of attributes is about.
func (f *File) keyOf(name, index string) (config.Key, bool) {
	if name == "SYSCFG" || strings.EqualFold(index, config.DefaultName) {
		index = config.DefaultName
	}
	credential, isCredential := config.ParseCredential(name + "[" + index + "]")
	switch {
	case isCredential:
		return config.Key{Kind: pb.Kind_KIND_CREDENTIAL, Name: credential.Key()}, true
	case name == "SRCFG":
		return config.Key{Kind: pb.Kind_KIND_STANDING_RESERVATION, Name: index}, true
	case name == "NODECFG" && index != config.DefaultName && index != "GLOBAL":
		return config.Key{Kind: pb.Kind_KIND_NODE_POLICY, Name: f.host(index)}, true
	}
	return config.Key{}, false
}

func (f *File) readAttributes(key config.Key, subject, text string) {
	if err := key.CheckName(); err != nil {
		f.omit(subject, err.Error())
		return
	}
	f.places[key] = cmp.Or(f.places[key], f.place)
	for word := range strings.FieldsSeq(spacedEquals().ReplaceAllString(text, "=")) {
		name, value, assigns := strings.Cut(word, "=")
		name, err := canonical(name), errors.New("it is not ATTRIBUTE=VALUE")
		if name == "RESOURCES" {
			value = f.processorsOf(subject, value)
		}
		if assigns && key.Kind == pb.Kind_KIND_CREDENTIAL && slices.Contains([]string{"FLAGS", "QFLAGS", "JOBFLAGS"}, name) {
			f.readFlags(key, subject+" "+name, value)
			continue
		}
		if assigns {
			err = f.set(key, name, value)
		}
		if err != nil {
			f.omit(subject+" "+word, err.Error())
			f.unsafe[key] = f.unsafe[key] || !slices.Contains(harmless, name) || strings.Contains(strings.ToUpper(value), "BYNAME")
		}
	}
}

// readFlags takes each flag by itself, so that one which means nothing here does not cost the others.
func (f *File) readFlags(key config.Key, subject, list string) {
	for flag := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ':' || r == ',' }) {
		if f.set(key, "FLAGS", flag) != nil {
			f.omit(subject+"="+flag, noSuchSetting)
		}
	}
}

// processorsOf leaves only the processors of a task such as PROCS:1;MEM:512.
func (f *File) processorsOf(subject, task string) string {
	parts := strings.FieldsFunc(task, func(r rune) bool { return r == ';' || r == ',' })
	i := slices.IndexFunc(parts, func(part string) bool { return strings.HasPrefix(strings.ToUpper(part), "PROCS") })
	if i < 0 || len(parts) == 1 {
		return task
	}
	f.omit(subject+" RESOURCES="+task, "only the processors of a task count")
	return parts[i]
}

// set adds to a list that an earlier line has begun, and replaces any other value.
func (f *File) set(key config.Key, name, value string) error {
	attribute, err := config.Lookup(config.Attributes(key.Kind), name)
	if err != nil {
		return errors.New(noSuchSetting)
	}
	f.recognised = true
	value = strings.NewReplacer("[NONE]", config.None, "[ALL]", "ALL").Replace(value)
	if attribute.Separator != "" && name != "HOSTLIST" { // its regular expressions may hold | and :
		value = strings.NewReplacer(":", ",", "|", ",").Replace(value)
	}
	if attribute.Separator != "" {
		value = strings.Join(slices.Concat(config.Items(config.Find(f.Objects[key], name).GetValue()), config.Items(value)), attribute.Separator)
	}
	if strings.HasSuffix(name, "LIST") && key.Kind == pb.Kind_KIND_CREDENTIAL && strings.ContainsAny(value, "&^") {
		return errors.New("the lists of a job's credentials are always joined")
	}
	value = cmp.Or(value, config.None)
	if err := config.Check(key.Kind, attribute, value); err != nil {
		return err
	}
	if f.Objects[key] == nil {
		f.Objects[key] = config.Template(key)
	}
	config.Set(f.Objects[key], name, value)
	return nil
}

// dropUnsafe leaves out a standing reservation that lacks some of its terms, since it could otherwise close every node.
func (f *File) dropUnsafe() {
	for _, object := range f.Objects.All(pb.Kind_KIND_STANDING_RESERVATION) {
		key := config.KeyOf(object)
		picks := slices.ContainsFunc([]string{"HOSTLIST", "NODEFEATURES", "PARTITION", "TASKCOUNT"}, func(name string) bool {
			return !slices.Contains([]string{"", "0", config.None}, config.Find(object, name).GetValue())
		})
		why := config.CheckStanding(object)
		switch {
		case f.unsafe[key]:
			why = errors.New("it is left out whole, since a part of it is")
		case !picks:
			why = errors.New("it names no nodes")
		}
		if why != nil {
			f.place = f.places[key]
			f.omit("SRCFG["+key.Name+"]", why.Error())
			delete(f.Objects, key)
		}
	}
}
