package run

import (
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// maxNews bounds what the model is told with one result.
const maxNews = 5

func (h *requests) tellModel(text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.news = append(h.news[max(len(h.news)-maxNews+1, 0):], ui.Escape(text))
}

func (h *requests) takeNews() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	news := strings.Join(h.news, "\n")
	h.news = nil
	return news
}
