package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

type kind struct {
	noun string
	// attributes is nil for the kinds that are only names.
	attributes func() []Attribute
	// host says that objects are named after hosts, and person after users.
	host, person bool
	// sparse objects hold only the attributes that were set, so that these can be told from defaults.
	sparse bool
}

var kinds map[pb.Kind]kind

// The tables refer back to kinds, so a plain initialiser would be a cycle.
func init() {
	kinds = map[pb.Kind]kind{
		pb.Kind_KIND_QUEUE:                {noun: "queue", attributes: unbound(qconfQueueAttributes)},
		pb.Kind_KIND_PARALLEL_ENVIRONMENT: {noun: "parallel environment", attributes: unbound(environmentAttributes)},
		pb.Kind_KIND_HOST_GROUP:           {noun: "host group", attributes: groupAttributes},
		pb.Kind_KIND_EXEC_HOST:            {noun: "host", attributes: unbound(qconfHostAttributes), host: true},
		pb.Kind_KIND_RESOURCE:             {noun: "complex attribute", attributes: unbound(resourceAttributes)},
		pb.Kind_KIND_USER_SET:             {noun: "access list", attributes: unbound(userSetAttributes)},
		pb.Kind_KIND_PROJECT:              {noun: "project", attributes: unbound(projectAttributes)},
		pb.Kind_KIND_USER:                 {noun: "user", attributes: unbound(userAttributes), person: true},
		pb.Kind_KIND_SETTINGS:             {noun: "configuration", attributes: func() []Attribute { return settingsAttributes(new(Settings), new(Server)) }, host: true},
		pb.Kind_KIND_SCHEDULER:            {noun: "scheduler configuration", attributes: unbound(schedulerAttributes)},
		pb.Kind_KIND_CALENDAR:             {noun: "calendar", attributes: unbound(calendarAttributes)},
		pb.Kind_KIND_CHECKPOINT:           {noun: "checkpoint environment", attributes: unbound(checkpointAttributes)},
		pb.Kind_KIND_JOB_CLASS:            {noun: "job class", attributes: unbound(classAttributes)},
		pb.Kind_KIND_QUOTA_SET:            {noun: "resource quota set", attributes: unbound(quotaAttributes)},
		pb.Kind_KIND_SHARE_TREE:           {noun: "share tree", attributes: unbound(treeAttributes)},
		pb.Kind_KIND_ADMISSION:            {noun: "queue", attributes: unbound(qmgrQueueAttributes), sparse: true},
		pb.Kind_KIND_NODE:                 {noun: "node", attributes: unbound(qmgrHostAttributes), host: true, sparse: true},
		pb.Kind_KIND_SERVER:               {noun: "server configuration", attributes: unbound(serverAttributes), sparse: true},
		pb.Kind_KIND_PARAMETERS:           {noun: "scheduling parameters", attributes: unbound(parameterAttributes), sparse: true},
		pb.Kind_KIND_CREDENTIAL:           {noun: "credential", attributes: unbound(credentialAttributes), sparse: true},
		pb.Kind_KIND_STANDING_RESERVATION: {noun: "standing reservation", attributes: unbound(standingAttributes), sparse: true},
		pb.Kind_KIND_NODE_POLICY:          {noun: "node policy", attributes: unbound(nodePolicyAttributes), host: true, sparse: true},
		pb.Kind_KIND_IMPORTED:             {noun: "mark of an import"},
		pb.Kind_KIND_MANAGER:              {noun: "manager", person: true},
		pb.Kind_KIND_OPERATOR:             {noun: "operator", person: true},
		pb.Kind_KIND_ADMIN_HOST:           {noun: "administrative host", host: true},
		pb.Kind_KIND_SUBMIT_HOST:          {noun: "submit host", host: true},
	}
}

// unbound adapts a table for callers that only read its names, defaults and syntax.
func unbound[T any](table func(*T) []Attribute) func() []Attribute {
	return func() []Attribute { return table(new(T)) }
}

// Attributes gives the table of a kind, in the order of printing. Kinds that are only names have none.
func Attributes(of pb.Kind) []Attribute {
	if table := kinds[of].attributes; table != nil {
		return table()
	}
	return nil
}

var ErrUnknownAttribute = errors.New("unknown attribute name")

func Lookup(table []Attribute, name string) (*Attribute, error) {
	for i := range table {
		if table[i].Name == name {
			return &table[i], nil
		}
	}
	return nil, fmt.Errorf("%w %q", ErrUnknownAttribute, name)
}

// IsHostSettings reports whether the object is one host's configuration, which holds only what differs from the global one.
func (k Key) IsHostSettings() bool { return k.Kind == pb.Kind_KIND_SETTINGS && k.Name != Global }

// NamesHost reports whether objects of the key's kind are named after hosts.
func (k Key) NamesHost() bool { return kinds[k.Kind].host }

// Template makes an object that has the defaults, apart from the given pairs of name and value.
func Template(key Key, pairs ...string) *pb.Object {
	object := &pb.Object{Kind: key.Kind, Name: key.Name}
	if key.IsHostSettings() {
		return object
	}
	if !kinds[key.Kind].sparse {
		for _, attribute := range Attributes(key.Kind) {
			if !attribute.IfGiven {
				object.Settings = append(object.Settings, &pb.Setting{Name: attribute.Name, Value: attribute.Default})
			}
		}
	}
	for pair := range slices.Chunk(pairs, 2) {
		Set(object, pair[0], pair[1])
	}
	return object
}

const maxName = 255

var (
	hostName   = pattern.LazyRegexp(`^\w[\w.-]*$`)
	objectName = pattern.LazyRegexp(`^[\pL\pN_][\pL\pN_.+-]*$`)
)

// CheckName refuses the names that a list, a pattern or a file could not hold.
func (k Key) CheckName() error {
	kind, known := kinds[k.Kind]
	valid, rule := objectName().MatchString(k.Name), "use letters, digits and _ . + -"
	switch {
	case !known:
		return fmt.Errorf("unknown kind of object %d", k.Kind)
	case len(k.Name) > maxName:
		return fmt.Errorf("a name may have at most %d bytes", maxName)
	case IsNone(k.Name) || k.Name == "template":
		valid, rule = false, "the word is reserved"
	case k.Kind == pb.Kind_KIND_SCHEDULER || k.Kind == pb.Kind_KIND_SHARE_TREE || k.Kind == pb.Kind_KIND_SERVER || k.Kind == pb.Kind_KIND_IMPORTED || k.Kind == pb.Kind_KIND_PARAMETERS:
		valid, rule = k.Name == Global, "there is only the global one"
	case k.Kind == pb.Kind_KIND_CREDENTIAL:
		_, valid = ParseCredential(k.Name)
		rule = "write it as in USERCFG[NAME]"
	case k.Kind == pb.Kind_KIND_HOST_GROUP:
		valid, rule = IsGroup(k.Name) && objectName().MatchString(k.Name[1:]), "begin with @, then "+rule
	case kind.host:
		valid, rule = hostName().MatchString(k.Name), "write a host name"
	case kind.person:
		separates := func(r rune) bool { return r == ',' || r == '#' || unicode.IsSpace(r) || !unicode.IsGraphic(r) }
		valid, rule = !strings.ContainsFunc(k.Name, separates) && !IsGroup(k.Name), "write a user name"
	}
	if !valid {
		return fmt.Errorf("the %s name %q is not valid: %s", kind.noun, k.Name, rule)
	}
	return nil
}
