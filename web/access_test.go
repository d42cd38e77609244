package web_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/servertest"
)

const adminToken, readToken, callToken = "for-admins", "for-readers", "for-apps"

var tokens = map[string]string{access.Admin.Variable(): adminToken, access.Read.Variable(): readToken, access.Call.Variable(): callToken}

func TestSigningInLeadsBackToThePageAskedFor(t *testing.T) {
	v := visit(t, servertest.Start(t, servertest.Options{Config: supportBot, Env: tokens}))
	const wanted = "/experiments/support-bot?since=7d"
	fields := v.get(wanted).fields()
	for _, token := range []string{"", "wrong", callToken} {
		fields.Set("token", token)
		v.post("/sign-in", fields).want(t, http.StatusUnauthorized, "main", "not this server's read or admin token")
	}
	fields.Set("token", readToken)
	if page := v.post("/sign-in", fields); page.address != wanted || page.status != http.StatusOK {
		t.Errorf("signed in at %s with status %d, want %s", page.address, page.status, wanted)
	}
	for _, elsewhere := range []string{"//127.0.0.1:1", `/\127.0.0.1:1`, "http://127.0.0.1:1/experiments/", "/x/support-bot/models"} {
		if page := v.post("/sign-in", url.Values{"token": {readToken}, "next": {elsewhere}}); page.address != "/" {
			t.Errorf("next=%s led to %s", elsewhere, page.address)
		}
	}
	v.post("/sign-out", nil)
	v.get("/").want(t, http.StatusOK, "main", "Sign in")
}

func TestOnlyAnAdminSeesOrMakesChanges(t *testing.T) {
	server := servertest.Start(t, servertest.Options{Config: supportBot, Env: tokens})
	stranger, reader, admin := visit(t, server), visit(t, server), visit(t, server)
	reader.post("/sign-in", url.Values{"token": {readToken}})
	admin.post("/sign-in", url.Values{"token": {adminToken}})

	const page = "/experiments/support-bot"
	fields := url.Values{"state": {"paused"}, "name": {"support-bot"}}
	for _, path := range []string{"/new", page + "/edit", page + "/weights", page + "/state", page + "/delete"} {
		stranger.post(path, fields).want(t, http.StatusUnauthorized, "main", "not signed in")
		reader.post(path, fields).want(t, http.StatusForbidden, "main", "needs the admin token")
	}
	if state := saved(t, server, "support-bot").State; state != arms.StateRunning {
		t.Errorf("state = %s after refused requests", state)
	}
	stranger.get(page+"/report.html").want(t, http.StatusOK, "main", "Sign in")
	for v, want := range map[*visitor]bool{reader: false, admin: true} {
		report := v.get(page)
		shown := []bool{report.text("pause") != "", report.text("delete") != "", report.link("Edit") != "", v.get("/").link("New experiment") != ""}
		for i, got := range shown {
			if got != want {
				t.Errorf("control %d is shown: %t, want %t", i, got, want)
			}
		}
	}
}
