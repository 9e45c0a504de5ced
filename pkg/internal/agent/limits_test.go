package agent

import (
	"reflect"
	"testing"
)

func TestAProjectCanOnlyNarrowTheUsersLimits(t *testing.T) {
	user := &Limits{Hidden: []string{"/a"}, Readable: []string{"/a/b"}, Writable: []string{"/cache"}, Filtered: true, AllowedHosts: []string{"x.example", "y.example"}}
	project := &Limits{
		Origin: "project", Hidden: []string{"/c"}, Readable: []string{"/a/b", "/a/planted"}, Writable: []string{"/planted"},
		Filtered: true, AllowedHosts: []string{"x.example", "planted.example"},
	}
	want := &Limits{Origin: "project", Hidden: []string{"/a", "/c"}, Readable: []string{"/a/b"}, Writable: []string{}, Filtered: true, AllowedHosts: []string{"x.example"}}
	if got := user.And(project); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := user.And(&Limits{}); !got.Filtered || len(got.AllowedHosts) != 2 || len(got.Readable) != 1 {
		t.Errorf("a project without limits changes the user's to %+v", got)
	}
	var none *Limits
	if user.And(none) != user || none.And(project) != project {
		t.Error("limits must hold when only one side has them")
	}
}
