// The requests that an embedder makes of toolgate.

export interface Admission {
  admitted: { server: string }[];
  withheld: { server: string; message: string }[];
}

export interface Call {
  tool: string;
  server?: string;
  arguments: unknown;
  session_id: string;
}

export interface Decision {
  id: string | null;
  decision: string;
  reason?: string;
  message: string;
}

export const WAIT_SECONDS = 45;

export class Gate {
  /** The token says whose calls these are. Its role is `runtime`, or `issuer` for a program with users of its own. */
  constructor(
    private readonly url: string,
    private readonly token: string,
  ) {}

  /** Each user is a caller of their own, and shares no grant or pin. The token has to outlast their run. */
  async forUser(subject: string): Promise<Gate> {
    const reply = await this.post("tokens", { role: "runtime", subject, ttl: "1h" });
    return new Gate(this.url, ((await reply.json()) as { token: string }).token);
  }

  /** Which servers the agent may be given, since a hook will check each call. */
  async admit(servers: string[]): Promise<Admission> {
    const reply = await this.post("admission", { handler: "claude", enforcement: "hook", servers });
    return (await reply.json()) as Admission;
  }

  /** Waits a while if a person has to approve. Never throws: what cannot be checked is denied. */
  async decide(call: Call): Promise<Decision> {
    try {
      const reply = await this.post("decisions", {
        ...call,
        handler: "claude",
        on_ask: "hold",
        wait_seconds: WAIT_SECONDS,
      });
      return (await reply.json()) as Decision;
    } catch (error) {
      return { id: null, decision: "deny", message: `toolgate could not check this call: ${error}` };
    }
  }

  /** A new tool is pinned only once its approved call has succeeded. */
  async report(id: string, success: boolean): Promise<void> {
    await this.post(`decisions/${id}/outcome`, { success }).catch(console.error);
  }

  private async post(path: string, body: object): Promise<Response> {
    const reply = await fetch(`${this.url}/v1/${path}`, {
      method: "POST",
      headers: { authorization: `Bearer ${this.token}`, "content-type": "application/json" },
      body: JSON.stringify(body),
      redirect: "error",
      signal: AbortSignal.timeout((WAIT_SECONDS + 10) * 1000),
    });
    if (!reply.ok) throw new Error(await reply.text());
    return reply;
  }
}
