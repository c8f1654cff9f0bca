package workdump

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"gridiron/client/render"
	"gridiron/policy/options"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// job is one entry of qstat -j -xml.
type job struct {
	element
	fields []element
	number uint64
	// tasks are those that it was submitted with.
	tasks taskset.Set
	// saved is set once an export has written its files.
	saved bool
}

func newJob(entry element) (j job, err error) {
	j = job{element: entry, fields: entry.children()}
	number := j.field("JB_job_number").number()
	if number < 1 || number > math.MaxUint32 {
		return j, errors.New("a job has no number")
	}
	j.number = uint64(number)
	j.tasks, err = taskset.New(ranges(j.field("JB_ja_structure")))
	if err != nil || j.tasks.Empty() {
		return j, fmt.Errorf("job %d has no range of tasks", number)
	}
	return j, nil
}

func (j job) field(name string) element {
	return render.Find(j.fields, func(field element) bool { return field.tag == name })
}

const (
	xmlSuffix    = ".xml"
	scriptSuffix = ".script"
)

func (j job) file(suffix string) string {
	return filepath.Join(jobsFolder, fmt.Sprint(j.number, suffix))
}

// The bits of JB_type.
const (
	// typeAttended is -now y, qsh, qlogin and the two kinds of qrsh.
	typeAttended = 0x1f
	typeBinary   = 0x40
	typeArray    = 0x80
	typeNoShell  = 0x100
)

func (j job) is(kind int64) bool { return j.field("JB_type").number()&kind != 0 }

// interactive jobs stay, since their command waits for Grid Engine.
func (j job) interactive() bool { return j.is(typeAttended) }
func (j job) binary() bool      { return j.is(typeBinary) }

func ranges(list element) []*pb.Range {
	return render.Map(list.children(), func(r element) *pb.Range {
		return &pb.Range{First: uint32(r.child("RN_min").number()), Last: uint32(r.child("RN_max").number()), Step: uint32(r.child("RN_step").number())}
	})
}

// The fields that list the jobs which one still waits for: as a whole, and task by task.
const (
	predecessorsField     = "JB_jid_predecessor_list"
	taskPredecessorsField = "JB_ja_ad_predecessor_list"
)

func (j job) predecessors(field string) []uint64 {
	return render.Map(j.field(field).children(), func(entry element) uint64 { return uint64(entry.child("JRE_job_number").number()) })
}

// A spelling gives the options of qsub that a field stands for. The field is set.
type spelling func(j job, field element) ([]string, error)

// spellings has every field that is an option. Grid Engine has put directives, request files and verifiers into them already.
var spellings = map[string]spelling{
	"JB_account":                value("-A"),
	"JB_ar":                     value("-ar"),
	"JB_binding":                spellBinding,
	"JB_checkpoint_name":        spellCheckpointing,
	"JB_cwd":                    value("-wd"),
	"JB_deadline":               moment("-dl"),
	"JB_execution_time":         moment("-a"),
	"JB_hard_queue_list":        queues("-q"),
	"JB_hard_resource_list":     resources,
	"JB_ja_task_concurrency":    value("-tc"),
	"JB_jc_name":                value("-jc"),
	"JB_job_name":               value("-N"),
	"JB_jobshare":               value("-js"),
	"JB_mail_list":              spellRecipients,
	"JB_mail_options":           spellMailEvents,
	"JB_master_hard_queue_list": queues("-masterq"),
	"JB_merge_stderr":           fixed("-j", "y"),
	"JB_notify":                 fixed("-notify"),
	"JB_override_tickets":       value("-ot"),
	"JB_pe":                     spellParallelism,
	"JB_priority":               spellPriority,
	"JB_project":                value("-P"),
	"JB_pty":                    choice("-pty"),
	"JB_request_set_list":       spellScopes,
	"JB_reserve":                fixed("-R", "y"),
	"JB_restart":                choice("-r"),
	"JB_shell_list":             paths("-S"),
	"JB_soft_queue_list":        soft(queues("-q")),
	"JB_soft_resource_list":     soft(resources),
	"JB_stderr_path_list":       paths("-e"),
	"JB_stdin_path_list":        paths("-i"),
	"JB_stdout_path_list":       paths("-o"),
	"JB_type":                   spellType,
	predecessorsField:           jobs("-hold_jid"),
	taskPredecessorsField:       jobs("-hold_jid_ad"),
}

// otherFields are read elsewhere, or are Grid Engine's own bookkeeping. An import reports any field that is in neither list.
var otherFields = strings.Fields(`
	JB_job_number JB_owner JB_uid JB_submission_time JB_script_file JB_job_args JB_env_list JB_context JB_ja_structure JB_ja_tasks
	JB_pe_range JB_checkpoint_attr JB_checkpoint_interval
	JB_group JB_gid JB_grp_list JB_supplementary_group_list JB_department JB_exec_file JB_script_size JB_directive_prefix JB_version
	JB_jid_request_list JB_jid_successor_list JB_ja_ad_request_list JB_ja_ad_successor_list JB_verify JB_verify_suitable_queues
	JB_soft_wallclock_gmt JB_hard_wallclock_gmt JB_nurg JB_category_id JB_submission_command_line JB_submit_cmd JB_sync_options
	JB_ja_n_h_ids JB_ja_u_h_ids JB_ja_o_h_ids JB_ja_s_h_ids JB_ja_a_h_ids JB_ja_z_ids JB_ja_template`)

// errUnknownField is what a spelling gives for a value that it cannot read.
var errUnknownField = errors.New("unknown")

// options spells a job as qsub's options, and names the fields that it has had to leave out.
func (j job) options() (words, unknown []string, _ error) {
	for _, field := range render.Filter(j.fields, element.isSet) {
		spell := spellings[field.tag]
		if spell == nil {
			spell = func(job, element) ([]string, error) {
				return nil, render.If(!slices.Contains(otherFields, field.tag), errUnknownField)
			}
		}
		switch more, err := spell(j, field); {
		case errors.Is(err, errUnknownField):
			unknown = append(unknown, field.tag)
		case err != nil:
			return nil, nil, fmt.Errorf("%s: %w", field.tag, err)
		default:
			words = append(words, more...)
		}
	}
	return words, unknown, nil
}

func fixed(words ...string) spelling {
	return func(job, element) ([]string, error) { return words, nil }
}

func value(option string) spelling {
	return func(_ job, field element) ([]string, error) { return []string{option, field.text()}, nil }
}

// choice reads 1 for yes and 2 for no.
func choice(option string) spelling {
	return func(_ job, field element) ([]string, error) {
		return []string{option, render.IfElse(field.number() == 1, "y", "n")}, nil
	}
}

const dateLayout = "200601021504.05"

func moment(option string) spelling {
	return func(_ job, field element) ([]string, error) {
		t, err := field.time()
		return []string{option, t.Local().Format(dateLayout)}, err
	}
}

// list joins what is made of each entry with commas.
func list(option string, item func(entry element) string) spelling {
	return func(_ job, field element) ([]string, error) {
		return []string{option, render.Commas(field.children(), item)}, nil
	}
}

func queues(option string) spelling {
	return list(option, func(queue element) string { return queue.child("QR_name").text() })
}

func jobs(option string) spelling {
	return list(option, func(other element) string { return other.child("JRE_job_number").text() })
}

// paths keeps the first path for each host, as Grid Engine does. Its master forgets the hosts when it restarts.
func paths(option string) spelling {
	return func(_ job, field element) ([]string, error) {
		var items []string
		hosts := field.each("PN_host")
		for i, path := range field.each("PN_path") {
			if slices.Index(hosts, hosts[i]) == i {
				items = append(items, hosts[i]+":"+path)
			}
		}
		return []string{option, strings.Join(items, ",")}, nil
	}
}

var (
	resources = list("-l", func(r element) string {
		return r.child("CE_name").text() + render.If(r.child("CE_stringval").content != "", "=") + r.child("CE_stringval").text()
	})
	spellRecipients = list("-M", func(to element) string {
		return strings.TrimSuffix(to.child("MR_user").text()+"@"+to.child("MR_host").text(), "@")
	})
)

func soft(hard spelling) spelling {
	return func(j job, field element) ([]string, error) {
		words, err := hard(j, field)
		return slices.Concat([]string{"-soft"}, words, []string{"-hard"}), err
	}
}

// scopedSpellings are for the fields of one scope in Open Cluster Scheduler.
var scopedSpellings = map[string]spelling{
	"JRS_hard_resource_list": resources, "JRS_soft_resource_list": soft(resources),
	"JRS_hard_queue_list": queues("-q"), "JRS_soft_queue_list": soft(queues("-q")), "JRS_allocation_rule": value("-par"),
}

func spellScopes(j job, field element) (words []string, _ error) {
	for _, scope := range field.children() {
		name := map[int64]string{1: "master", 2: "slave"}[scope.child("JRS_scope").number()]
		words = append(words, render.If(name != "", []string{"-scope", name})...)
		for _, part := range render.Filter(scope.children(), element.isSet) {
			if spell := scopedSpellings[part.tag]; spell != nil {
				more, _ := spell(j, part) // none of these fails
				words = append(words, more...)
			}
		}
		words = append(words, render.If(name != "", []string{"-scope", "global"})...)
	}
	return words, nil
}

func spellType(j job, _ element) ([]string, error) {
	return slices.Concat(
		render.If(j.binary(), []string{"-b", "y"}),
		render.If(j.is(typeNoShell), []string{"-shell", "n"}),
		render.If(j.is(typeArray), []string{"-t", options.FormatArray(ranges(j.field("JB_ja_structure")))}),
	), nil
}

// spellPriority takes off what Grid Engine adds so as to store no negative number.
func spellPriority(_ job, field element) ([]string, error) {
	return []string{"-p", fmt.Sprint(field.number() - 1024)}, nil
}

func spellParallelism(j job, field element) ([]string, error) {
	const unbounded = 9999999
	slots := render.Commas(ranges(j.field("JB_pe_range")), func(r *pb.Range) string {
		return fmt.Sprint(r.First, "-", render.If(r.Last < unbounded, fmt.Sprint(r.Last)))
	})
	return []string{"-pe", field.text(), slots}, nil
}

// letters spells a set of bits, of which the lowest stands for the first letter.
func letters(bits int64, names string) (set string) {
	for i, letter := range names {
		set += render.If(bits>>i&1 != 0, string(letter))
	}
	return set
}

func spellMailEvents(_ job, field element) ([]string, error) {
	return []string{"-m", cmp.Or(letters(field.number()>>18, "abens"), "n")}, nil
}

func spellCheckpointing(j job, field element) ([]string, error) {
	occasions, interval := letters(j.field("JB_checkpoint_attr").number(), "msxnr"), j.field("JB_checkpoint_interval")
	return slices.Concat(
		[]string{"-ckpt", field.text()},
		render.If(occasions != "", []string{"-c", render.IfElse(strings.Contains(occasions, "n"), "n", occasions)}),
		render.If(interval.isSet(), []string{"-c", interval.text()}),
	), nil
}

func spellBinding(_ job, field element) ([]string, error) {
	binding := render.Find(field.children(), element.isSet)
	part := func(name string) string { return binding.child("BN_parameter_" + name).text() }
	count := render.IfElse(part("n") == fmt.Sprint(math.MaxInt32), "slots", part("n"))
	start := ":" + part("socket_offset") + "," + part("core_offset")
	strategy, known := map[string]string{
		"no_job_binding":     "",
		"linear":             "linear:" + count + start,
		"linear_automatic":   "linear:" + count,
		"striding":           "striding:" + count + ":" + part("striding_step_size") + start,
		"striding_automatic": "striding:" + count + ":" + part("striding_step_size"),
		"explicit":           part("explicit"),
	}[binding.child("BN_strategy").text()]
	effect := cmp.Or(map[int64]string{1: "pe", 2: "env"}[binding.child("BN_type").number()], "set")
	return render.If(strategy != "", []string{"-binding", effect, strategy}), render.If(!known, errUnknownField)
}
