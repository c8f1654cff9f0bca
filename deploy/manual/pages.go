package manual

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gridiron/client/reach"
	"gridiron/client/render"
	"gridiron/execd/host/hostfs"
	"gridiron/policy/config"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// classicPage gives the man page of a Grid Engine or Torque command, or of a command that both have.
func classicPage(command string, forms []form) *page {
	p := newPage(command, 1, topics[command].summary)
	shared := forms[0].dialect != forms[len(forms)-1].dialect
	p.heading("Synopsis")
	for _, f := range forms {
		words := f.Operands
		if len(f.Options) > 0 {
			words = strings.TrimSpace("[OPTION]... " + words)
		}
		p.usage(f.Name, words)
		if shared {
			fmt.Fprintf(p, "(%s)\n", f.dialect.name)
		}
	}
	p.heading("Description")
	if shared {
		p.paragraph("Grid Engine and Torque both have this command, with different options. It follows the cluster's dialect, " +
			"unless GRIDIRON_DIALECT is set to sge, univa or torque.")
	} else {
		p.paragraph("This is " + forms[0].dialect.name + "'s command. It works whatever the cluster's dialect is.")
	}
	for _, f := range forms {
		switch {
		case len(f.Options) == 0:
		case shared:
			p.heading(f.dialect.name + " options")
		case f.Name != command:
			p.heading("Options with " + strings.TrimPrefix(f.Name, command+" "))
		default:
			p.heading("Options")
		}
		for _, option := range f.Options {
			p.item(option.Name, option.Argument, option.Help)
		}
	}
	p.environment()
	related := []string{"gridiron(1)"}
	for _, o := range objects {
		if o.command == command {
			related = append(related, o.reference())
		}
	}
	p.seeAlso(topics[command].guides, related...)
	return p
}

// pbsConfigPage is written out, since deploy/root/pbs-config is a shell script and has no table of options.
func pbsConfigPage() *page {
	p := newPage("pbs-config", 1, "say where libtorque and its headers are")
	p.heading("Synopsis")
	p.usage("pbs-config", "OPTION...")
	p.heading("Options")
	p.item("--cflags", "", "the compiler's options")
	p.item("--libs", "", "the linker's options")
	p.item("--prefix", "", "the folder that Gridiron is installed in")
	p.item("--bindir", "", "the folder of the commands")
	p.item("--libdir", "", "the folder of the library")
	p.item("--includedir", "", "the folder of the headers")
	p.item("--version", "", "the release of Torque that the library follows")
	p.item("--package", "", "the word pbs")
	p.seeAlso("reference/libtorque.md", "gridiron(1)")
	return p
}

func (p *page) environment() {
	p.heading("Environment")
	p.item(hostfs.SocketVariable, "", "the socket of the daemon to call, instead of the one in "+hostfs.RuntimeDir)
	p.item(reach.TimeoutVariable, "", "how long to wait for a cluster that does not answer, such as 5s")
}

// nativePages gives the man pages of a gridiron command and of all its subcommands.
func nativePages(command *cobra.Command) (pages []*page) {
	pageName := func(c *cobra.Command) string { return strings.ReplaceAll(c.CommandPath(), " ", "-") }
	p := newPage(pageName(command), 1, strings.ToLower(command.Short[:1])+command.Short[1:])
	p.heading("Synopsis")
	if command.Runnable() {
		p.usage(command.CommandPath(), strings.TrimSpace(strings.TrimPrefix(command.UseLine(), command.CommandPath())))
	} else {
		p.usage(command.CommandPath(), "COMMAND")
	}
	p.heading("Description")
	for text := range strings.SplitSeq(cmp.Or(command.Long, command.Short+"."), "\n\n") {
		p.paragraph(text)
	}
	command.InitDefaultHelpFlag()
	command.InitDefaultVersionFlag()
	p.heading("Options")
	command.LocalFlags().VisitAll(p.flag)
	command.InheritedFlags().VisitAll(p.flag)
	if command.HasAvailableSubCommands() {
		p.heading("Commands")
	}
	for _, subcommand := range command.Commands() {
		if subcommand.IsAvailableCommand() && subcommand.Name() != "completion" {
			p.item(pageName(subcommand)+"(1)", "", subcommand.Short)
			pages = append(pages, nativePages(subcommand)...)
		}
	}
	if command.HasExample() {
		p.heading("Examples")
		p.example(command.Example)
	}
	if command.HasParent() {
		p.seeAlso("reference/gridiron.md", pageName(command.Parent())+"(1)")
	} else {
		p.index()
	}
	return append(pages, p)
}

func (p *page) flag(flag *pflag.Flag) {
	if flag.Hidden {
		return
	}
	name := "--" + flag.Name
	if flag.Shorthand != "" {
		name = "-" + flag.Shorthand + ", " + name
	}
	argument, help := pflag.UnquoteUsage(flag)
	// A flag whose default depends on the host says so in its help.
	if !strings.Contains(help, "(default") && !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
		help += " (default: " + flag.DefValue + ")"
	}
	p.item(name, argument, help)
}

// index ends gridiron(1) with a list of all the other man pages.
func (p *page) index() {
	p.heading("Classic commands")
	for _, command := range slices.Sorted(maps.Keys(topics)) {
		p.item(command+"(1)", "", topics[command].summary)
	}
	p.environment()
	p.seeAlso("README.md, users/guide.md, admin/install.md, reference/gridiron.md", render.Map(objects, object.reference)...)
}

// object is a kind of configuration object that gets a page in section 5. command is the one that sets its attributes.
type object struct {
	kind                pb.Kind
	name, noun, command string
}

func (o object) page() string      { return "gridiron-" + o.name }
func (o object) reference() string { return o.page() + "(5)" }

var objects = []object{
	{pb.Kind_KIND_QUEUE, "queue", "a queue", "qconf"},
	{pb.Kind_KIND_PARALLEL_ENVIRONMENT, "pe", "a parallel environment", "qconf"},
	{pb.Kind_KIND_HOST_GROUP, "hostgroup", "a host group", "qconf"},
	{pb.Kind_KIND_EXEC_HOST, "host", "an execution host", "qconf"},
	{pb.Kind_KIND_RESOURCE, "complex", "a resource", "qconf"},
	{pb.Kind_KIND_USER_SET, "userset", "an access list", "qconf"},
	{pb.Kind_KIND_PROJECT, "project", "a project", "qconf"},
	{pb.Kind_KIND_USER, "user", "a user", "qconf"},
	{pb.Kind_KIND_SETTINGS, "conf", "the global and host configurations", "qconf"},
	{pb.Kind_KIND_SCHEDULER, "sched-conf", "the scheduler configuration", "qconf"},
	{pb.Kind_KIND_CALENDAR, "calendar", "a calendar", "qconf"},
	{pb.Kind_KIND_CHECKPOINT, "checkpoint", "a checkpoint environment", "qconf"},
	{pb.Kind_KIND_JOB_CLASS, "job-class", "a job class", "qconf"},
	{pb.Kind_KIND_QUOTA_SET, "quota", "a resource quota set", "qconf"},
	{pb.Kind_KIND_SHARE_TREE, "share-tree", "the share tree", "qconf"},
	{pb.Kind_KIND_ADMISSION, "qmgr-queue", "a queue in qmgr", "qmgr"},
	{pb.Kind_KIND_NODE, "qmgr-node", "a node in qmgr", "qmgr"},
	{pb.Kind_KIND_SERVER, "qmgr-server", "the server in qmgr", "qmgr"},
	{pb.Kind_KIND_PARAMETERS, "maui-parameters", "the whole cluster in maui.cfg", "showconfig"},
	{pb.Kind_KIND_CREDENTIAL, "maui-credential", "a user, group, account, QOS or class in maui.cfg", "showconfig"},
	{pb.Kind_KIND_NODE_POLICY, "maui-node", "a node in maui.cfg", "showconfig"},
	{pb.Kind_KIND_STANDING_RESERVATION, "maui-reservation", "a standing reservation in maui.cfg", "showconfig"},
}

func objectPages() (pages []*page) {
	for _, o := range objects {
		p := newPage(o.page(), 5, "the attributes of "+o.noun)
		p.heading("Description")
		use := "(1) shows and sets these attributes."
		if slices.Contains(config.MauiKinds, o.kind) {
			use = "(1) shows these attributes, and gridiron import maui sets them."
		}
		p.paragraph(o.command + use + " Each is listed with its default, if it has one.")
		p.heading("Attributes")
		for _, attribute := range config.Attributes(o.kind) {
			p.item(attribute.Name, attribute.Default, describe(attribute))
		}
		p.seeAlso(topics[o.command].guides, o.command+"(1)", "gridiron(1)")
		pages = append(pages, p)
	}
	return pages
}

func describe(attribute config.Attribute) string {
	sentences := []string{attribute.Help}
	if len(attribute.Keywords) > 0 {
		sentences = append(sentences, "Keywords: "+strings.Join(attribute.Keywords, ", ")+".")
	}
	if attribute.PerHost {
		sentences = append(sentences, "The value may differ from host to host.")
	}
	switch attribute.Support {
	case config.Ignored:
		sentences = append(sentences, "Any value but the default draws a warning, and has no effect.")
	case config.Refused:
		sentences = append(sentences, "Any value but the default is refused.")
	}
	return strings.TrimSpace(strings.Join(sentences, " "))
}

// page builds a man page in roff. Its methods escape their text, so that no text is read as a roff request.
type page struct {
	strings.Builder
	name    string
	section int
}

var escaper = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, "\n.", "\n\\&.")

func escape(text string) string { return `\&` + escaper.Replace(text) }

func newPage(name string, section int, summary string) *page {
	p := &page{name: name, section: section}
	// Names are neither hyphenated nor stretched, so that they can be searched for and copied.
	fmt.Fprintf(p, ".TH %s %d \"\" \"Gridiron %s\" \"Gridiron Manual\"\n.nh\n.ad l\n", strings.ToUpper(name), section, wire.Version)
	p.heading("Name")
	fmt.Fprintf(p, "%s \\- %s\n", name, escaper.Replace(summary))
	return p
}

func (p *page) heading(text string)   { fmt.Fprintf(p, ".SH %s\n", strings.ToUpper(text)) }
func (p *page) paragraph(text string) { fmt.Fprintf(p, ".PP\n%s\n", escape(text)) }
func (p *page) example(text string)   { fmt.Fprintf(p, ".PP\n.EX\n%s\n.EE\n", escape(text)) }

func term(name, argument string) string {
	return strings.TrimSuffix(`\fB`+escape(name)+`\fR \fI`+escape(argument), ` \fI\&`) + `\fR`
}

func (p *page) usage(name, rest string) { fmt.Fprintf(p, ".PP\n%s\n", term(name, rest)) }

func (p *page) item(name, argument, help string) {
	fmt.Fprintf(p, ".TP\n%s\n%s\n", term(name, argument), escape(help))
}

// seeAlso ends a page with related man pages, and with the pages of the installed manual that guides names.
func (p *page) seeAlso(guides string, pages ...string) {
	p.heading("See also")
	p.paragraph(strings.Join(pages, ", "))
	p.paragraph("In share/doc/gridiron, under /usr or wherever Gridiron is installed: " + guides)
}
