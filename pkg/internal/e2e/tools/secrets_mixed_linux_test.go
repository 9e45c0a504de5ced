package tools

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestAWebSocketOpensWithAPlaceholder(t *testing.T) {
	w := newWorkspace(t)
	w.Need("node")
	host := strings.ToLower(rand.Text()) + ".example"
	w.Online().Sites.HandleFunc(host+"/", func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Api-Key") != secret {
			_ = http.NewResponseController(rw).Flush() // This makes the body chunked.
			_, _ = io.WriteString(rw, "not upgraded")
			return
		}
		conn, buffered, err := http.NewResponseController(rw).Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
		line, _ := buffered.ReadString('\n')
		fmt.Fprint(conn, line)
	})
	w.Setenv("API=" + secret)
	client := `node -e 'require("https").get("https://` + host + `", {headers: {connection: "Upgrade", upgrade: "websocket", "x-api-key": process.env.API}})
		.on("upgrade", (r, socket) => { socket.write(r.headers.connection + "\n"); socket.pipe(process.stdout) })
		.on("response", r => r.on("error", console.log).pipe(process.stdout))'`
	s := w.Start("--secret", "API@"+host)
	s.Floor(client).OK().Prints("Upgrade\n")
	s.Floor("API= " + client).OK().Prints("not upgraded")
}
