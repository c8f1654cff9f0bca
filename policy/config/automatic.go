package config

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

const deleteTime = "delete_time"

// AutoUser makes the object that enforce_user auto gives a user at their job,
// or puts off its delete_time once half of the wait has passed.
func AutoUser(c Objects, name string, now time.Time) []*pb.Change {
	setting := func(name string) string {
		global := Key{pb.Kind_KIND_SETTINGS, Global}
		return cmp.Or(Find(c[global], name), Find(builtins()[global], name)).Value
	}
	key := Key{pb.Kind_KIND_USER, name}
	if setting("enforce_user") != "auto" || key.CheckName() != nil {
		return nil
	}
	lifetime, _ := parseSpan(setting("auto_user_delete_time")) // the table has checked it
	expiry := "0"
	if lifetime > 0 {
		expiry = strconv.FormatInt(now.Add(lifetime).Unix(), 10)
	}
	if c[key] == nil {
		return []*pb.Change{{New: Template(key, deleteTime, expiry, "oticket", setting("auto_user_oticket"),
			"fshare", setting("auto_user_fshare"), "default_project", setting("auto_user_default_project"))}}
	}
	if at, expires := expiryOf(c[key]); !expires || lifetime > 0 && at.Sub(now) > lifetime/2 {
		return nil
	}
	renewed := proto.CloneOf(c[key])
	Find(renewed, deleteTime).Value = expiry
	return []*pb.Change{{Old: c[key], New: renewed}}
}

// ExpiredUsers removes the users whose delete_time has passed, unless they are busy or in the share tree.
func ExpiredUsers(c Objects, now time.Time, busy func(name string) bool) (changes []*pb.Change) {
	inTree := map[string]bool{}
	for _, line := range TreeLines(c[Tree]) {
		inTree[line.Name()] = true
	}
	for _, user := range c.All(pb.Kind_KIND_USER) {
		if at, expires := expiryOf(user); expires && !at.After(now) && !inTree[user.Name] && !busy(user.Name) {
			changes = append(changes, &pb.Change{Old: user})
		}
	}
	return changes
}

// Expires reports whether a user has a delete_time, as those do that AutoUser makes.
func Expires(user *pb.Object) bool {
	_, expires := expiryOf(user)
	return expires
}

func expiryOf(user *pb.Object) (at time.Time, expires bool) {
	seconds, _ := strconv.ParseInt(Find(user, deleteTime).GetValue(), 10, 64)
	return time.Unix(seconds, 0), seconds > 0
}

// SetGPUs gives an execution host its number of GPUs, as a consumable that is made if need be.
func SetGPUs(c Objects, host string, gpus int) (changes []*pb.Change) {
	old := c[Key{pb.Kind_KIND_EXEC_HOST, host}]
	if old == nil || host == Global || gpus < 0 {
		return nil
	}
	key := Key{pb.Kind_KIND_RESOURCE, c.Shortcuts().Resolve(GPU)}
	items := Items(Find(old, complexValues).GetValue())
	index := slices.IndexFunc(items, func(item string) bool { return strings.HasPrefix(item, key.Name+"=") })
	wanted := key.Name + "=" + strconv.Itoa(gpus)
	switch of := Find(c[key], "type").GetValue(); {
	case index < 0 && gpus == 0, index >= 0 && items[index] == wanted:
		return nil
	case c[key] == nil:
		changes = append(changes, &pb.Change{New: Template(key, "shortcut", GPU, "relop", "<=", "consumable", "YES")})
	case of != typeNames[resource.Int] && of != typeNames[resource.Double]: // the site means something else by the name
		return nil
	}
	if index < 0 {
		items = append(items, wanted)
	} else {
		items[index] = wanted
	}
	equipped := proto.CloneOf(old)
	Find(equipped, complexValues).Value = strings.Join(items, ",")
	return append(changes, &pb.Change{Old: old, New: equipped})
}
