// This plugin reports OpenCode's events to nd7, and passes on the answers.
// The line that nd7 puts before this text sets hook to the command to run, and own to the user's values of some variables.
import { execFile } from "node:child_process"

// OpenCode has found its directories by now. The servers that it starts must find the user's.
for (const [name, value] of Object.entries(own)) {
  if (value) {
    process.env[name] = value
  } else {
    delete process.env[name]
  }
}

// ask never fails. With no answer, the session loses only a hint.
function ask(event) {
  return new Promise((resolve) => {
    const child = execFile(hook[0], hook.slice(1), (_, out) => resolve(out))
    child.stdin.on("error", () => {})
    child.stdin.end(JSON.stringify(event))
  })
    .then(JSON.parse)
    .catch(() => ({}))
}

export const nd7 = async ({ client, directory }) => {
  const report = async (event, details) => {
    const answer = await ask({ event, dir: directory, ...details })
    if (answer.user) {
      client.tui.showToast({ body: { message: answer.user, variant: "warning", duration: 15000 } }).catch(() => {})
    }
    return answer.model
  }
  let boundary
  // running holds the conversation of each call that has begun and has not been reported. hints holds the answers to those that failed,
  // and notes the answers that came before a call.
  const running = new Map()
  const hints = new Map()
  const notes = new Map()
  // questions holds the call that each question to the user is about, and allowed the time of a call's answer.
  const questions = new Map()
  const allowed = new Map()
  // Only the tools of MCP servers and apply_patch have an underscore and can write.
  const writes = (tool) => ["bash", "edit", "write"].includes(tool) || tool.includes("_")

  return {
    "experimental.chat.system.transform": async (_, output) => {
      boundary ??= report("SessionStart")
      const text = await boundary
      if (text) output.system.push(text)
    },
    "chat.message": async ({ sessionID }, { message }) => {
      const session = await client.session.get({ path: { id: sessionID } }).catch(() => undefined)
      // A subagent's conversation is not the one to resume.
      if (!session?.data?.parentID) await report("UserPromptSubmit", { session: sessionID, agent: message.agent })
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "permission.asked") questions.set(properties.id, properties.tool?.callID)
      if (type === "permission.replied") allowed.set(questions.get(properties.requestID), Date.now())
      if (type !== "session.idle") return
      const batch = [...running.keys()].filter((call) => running.get(call) === properties.sessionID)
      if (batch.length > 0) await report("PostToolBatch", { batch })
    },
    "tool.execute.before": async ({ tool, callID, sessionID }, { args }) => {
      running.set(callID, sessionID)
      if (writes(tool) || ["read", "grep", "glob"].includes(tool)) notes.set(callID, await report("PreToolUse", { tool, call: callID, args }))
    },
    "tool.execute.after": async ({ tool, callID, args }, result) => {
      running.delete(callID)
      const note = notes.get(callID)
      notes.delete(callID)
      if (note) result.output += "\n\n" + note
      if (!writes(tool) && !["webfetch", "websearch"].includes(tool)) return
      const failed = tool === "bash" && result.metadata?.exit !== 0
      const milliseconds = allowed.has(callID) ? Date.now() - allowed.get(callID) + 1 : 0
      const hint = await report("PostToolUse", { tool, call: callID, milliseconds, args, failed, exit: result.metadata?.exit, output: tool === "bash" ? result.output : "" })
      if (hint) result.output += "\n\n" + hint
    },
    // A tool that throws has no event of its own, so its error is found on the way to the model.
    "experimental.chat.messages.transform": async (_, { messages }) => {
      for (const part of messages.flatMap((message) => message.parts)) {
        if (part.type !== "tool" || part.state.status !== "error") continue
        if (running.delete(part.callID)) {
          const answer = await report("PostToolUse", { tool: part.tool, call: part.callID, args: part.state.input, failed: true, output: part.state.error })
          hints.set(part.callID, answer ?? notes.get(part.callID))
          notes.delete(part.callID)
        }
        const hint = hints.get(part.callID)
        if (hint && !part.state.error.endsWith(hint)) part.state.error += "\n\n" + hint
      }
    },
  }
}
