package status

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/policy/jobattr"
)

// PBS Pro's qstat -f -F json. The attributes are those of qstat -f, with PBS Pro's names and states where tools depend on them.

// jsonDocument writes the blocks of qstat -f as they come, since a listing may have millions.
type jsonDocument struct {
	sess *session
	// section is Jobs, Queue or Server. As in PBS Pro, a document without blocks lacks it.
	section string
	begun   bool
}

func beginJSON(sess *session, section, head string) *jsonDocument {
	fmt.Fprintf(sess.Out, "{\n    \"timestamp\":%d,\n    \"pbs_version\":%s,\n    \"pbs_server\":%s", sess.now.Unix(), jsonText(pbs.Release), jsonText(head))
	return &jsonDocument{sess: sess, section: section}
}

func (d *jsonDocument) add(name string, attributes []jobattr.Attribute) {
	out := d.sess.Out
	fmt.Fprintf(out, ",\n%s        %s:{", render.If(!d.begun, "    \""+d.section+"\":{\n"), jsonText(name))
	d.begun = true
	d.members(attributes, "            ", "")
	out.WriteString("\n        }")
}

// members writes attributes, and gathers those such as Resource_List.mem and Resource_List.nodes in one object.
func (d *jsonDocument) members(attributes []jobattr.Attribute, indent, parent string) {
	var names []string
	plain, nested := map[string]string{}, map[string][]jobattr.Attribute{}
	for _, a := range attributes {
		name, child, isNested := strings.Cut(a.Name, ".")
		if parent != "" {
			name, isNested = a.Name, false
		}
		if _, seen := plain[name]; !seen {
			names = append(names, name)
		}
		plain[name] = a.Value
		if isNested {
			nested[name] = append(nested[name], jobattr.Attribute{Name: child, Value: a.Value})
		}
	}
	for i, name := range names {
		fmt.Fprintf(d.sess.Out, "%s\n%s%s:", render.If(i > 0, ","), indent, jsonText(name))
		if nested[name] == nil {
			d.sess.Out.WriteString(jsonValue(parent, name, plain[name]))
			continue
		}
		d.sess.Out.WriteString("{")
		d.members(nested[name], indent+"    ", name)
		d.sess.Out.WriteString("\n" + indent + "}")
	}
}

func (d *jsonDocument) end() { d.sess.Out.WriteString(render.If(d.begun, "\n    }") + "\n}\n") }

// freeText are the attributes that stay text even if they hold only digits, so that a job named 7 does not change their type.
var freeText = map[string]bool{
	"Job_Name": true, "Account_Name": true, "queue": true, "server": true, "project": true, "euser": true, "egroup": true, "group_list": true,
	"Mail_Users": true, "Variable_List": true, "submit_args": true, "job_arguments": true, "job_array_request": true, "default_queue": true,
}

func jsonValue(parent, name, value string) string {
	if number, err := strconv.ParseInt(value, 10, 64); err == nil && fmt.Sprint(number) == value && !freeText[parent] && !freeText[name] {
		return value
	}
	return jsonText(value)
}

func jsonText(text string) string {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // any string can be encoded
	return strings.TrimSuffix(quoted.String(), "\n")
}

// proAttributes returns what qstat -f shows of an entry, as PBS Pro has it.
func (sess *session) proAttributes(e entry) []jobattr.Attribute {
	var s attributeList
	for _, a := range sess.attributes(e, false) {
		switch a.Name {
		case "job_state":
			s.add(a.Name, e.proState())
		case "exit_status":
			s.add("Exit_status", a.Value)
		case "start_time":
			s.add("stime", a.Value)
		case "start_count":
			s.add("run_count", a.Value)
		case "job_array_id":
			s.add("array_index", a.Value)
		case "Variable_List":
			for _, v := range e.variables() {
				s.attributes = append(s.attributes, jobattr.Attribute{Name: a.Name + "." + string(v.Name), Value: string(v.Value)})
			}
		default:
			s.add(a.Name, a.Value)
		}
	}
	s.add("project", e.Spec.Project)
	s.addIf(e.Array && !e.id.Member, "array", "True")
	return s.attributes
}

// proState is job_state in PBS Pro, which has no C. A job finishes, a member expires, and an array that runs has begun.
func (e entry) proState() string {
	switch {
	case e.state == complete:
		return render.IfElse(e.id.Member, "X", "F")
	case e.state == running && e.Array && !e.id.Member:
		return "B"
	}
	return string(e.state)
}
