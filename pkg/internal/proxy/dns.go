package proxy

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	dnsPort      = 53
	maxQueries   = 2 * maxLookups
	maxQuerySize = 1500
	// maxUDPAnswer is what every client takes. It gets a longer answer by asking again over TCP.
	maxUDPAnswer = 512
	answerTTL    = 5
)

// Serve answers queries sent to any address. The socket must report where each was sent.
func (n *DNSServer) Serve(conn *net.UDPConn) {
	busy := make(chan struct{}, maxQueries)
	for {
		query := make([]byte, maxQuerySize)
		oob := make([]byte, 128)
		size, oobSize, _, client, err := conn.ReadMsgUDPAddrPort(query, oob)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			continue
		}
		busy <- struct{}{}
		go func() {
			defer func() { <-busy }()
			if answer := n.answer(query[:size], maxUDPAnswer); answer != nil {
				// Handing the same control message back makes that address the sender.
				_, _, _ = conn.WriteMsgUDPAddrPort(answer, oob[:oobSize], client)
			}
		}()
	}
}

// serveStream answers the queries on a TCP connection, until one is malformed or the client is idle.
func (n *DNSServer) serveStream(client net.Conn) {
	for {
		query, err := readQuery(client)
		if err != nil {
			return
		}
		answer := n.answer(query, math.MaxUint16)
		if answer == nil {
			return
		}
		_ = client.SetDeadline(time.Now().Add(HandshakeTimeout))
		size := binary.BigEndian.AppendUint16(nil, uint16(len(answer)))
		if _, err := client.Write(append(size, answer...)); err != nil {
			return
		}
	}
}

// readQuery reads a message that follows its length.
func readQuery(r io.Reader) ([]byte, error) {
	var size uint16
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxQuerySize {
		return nil, errors.New("the query is too long")
	}
	query := make([]byte, size)
	_, err := io.ReadFull(r, query)
	return query, err
}

// answer returns a reply of at most limit bytes, or nil if there is to be none.
func (n *DNSServer) answer(query []byte, limit int) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	question, err := parser.Question()
	if err != nil {
		return nil
	}
	records, code := n.resolve(question)
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true, RCode: code},
		Questions: []dnsmessage.Question{question},
	}
	for _, body := range records {
		reply.Answers = append(reply.Answers, dnsmessage.Resource{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: answerTTL},
			Body:   body,
		})
	}
	for {
		packed, _ := reply.Pack() // On failure packed is nil, and no reply is sent.
		if len(packed) <= limit || len(reply.Answers) == 0 {
			return packed
		}
		reply.Truncated = true
		reply.Answers = reply.Answers[:len(reply.Answers)/2]
	}
}
