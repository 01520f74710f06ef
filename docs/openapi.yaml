openapi: 3.1.0
info:
  title: Hutch
  version: "1"
  license: {name: MIT, identifier: MIT}
  description: |
    hutchd serves this API on the Unix socket `$HUTCH_HOME/hutchd.sock`, to its own user and root.
    It can listen on TCP too, where each request needs `Authorization: Bearer TOKEN`; see access.md.

    A JSON body is at most 4 MiB. An unknown or repeated key or query parameter is an error, and
    `null` stands for an absent key. Paths on the host are absolute. A request ends when its client
    hangs up, or closes its sending side.

    An error may come before the request's body has ended; the server then closes the connection.
    What is not HTTP, and a URL and headers past 128 KiB together, get a plain 400, 414 or 431.

    ## Command streams

    `/v1/run`, `.../exec` and `.../attach` are WebSockets. A text message is one JSON object, and
    `x-messages` gives the schemas of each side's.

    | from   | message | meaning |
    |--------|---------|---------|
    | client | the first text message | what to run; `attach` has none |
    | client | binary | bytes for stdin; a message is at most 4 MiB |
    | client | `{"type": "eof"}` | closes stdin |
    | server | `{"type": "started", "sandbox": ID, "process": N}` | comes first |
    | server | binary | one byte, 1 for stdout or 2 for stderr, then output |
    | server | `{"type": "exit", ...}` with the keys of `Exit` | comes last |
    | server | `{"type": "error", "error": {...}}` | comes last, in place of `started` or `exit` |

    Both directions have back-pressure, so a client that writes much must read meanwhile. Signals
    and terminal sizes go by their own routes, where unread input cannot hold them up. When the
    client hangs up, a foreground command is killed with all that it started; a background one
    runs on. A program that is missing or cannot be executed is no error: it exits with 127 or 126
    and says why on stderr.

    ## Progress streams

    Long work answers 200 at once, and then sends one `Progress` object on each line. The last has
    the type `done` or `error`. `x-result` gives the schema of the `result` that comes with `done`.

paths:
  /v1:
    get:
      summary: The daemon and its routes
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Daemon"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/doctor:
    get:
      summary: Try each thing that Hutch needs of this host
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [checks]
                properties: {checks: {type: array, items: {$ref: "#/components/schemas/Check"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/shutdown:
    post:
      summary: End the daemon
      description: |
        Detached sandboxes are stopped and keep their files; the others are deleted. The daemon holds
        an flock(2) on `$HUTCH_HOME/hutchd.lock` until that is done.
      responses:
        "204": {description: The shutdown has begun}
        default: {$ref: "#/components/responses/Error"}

  /health:
    get:
      summary: Whether the daemon answers; it needs no token
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [status]
                properties: {status: {const: ok}}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      summary: Metrics for Prometheus; see service.md
      responses:
        "200": {description: OK, content: {"text/plain; version=0.0.4; charset=utf-8": {}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/usage:
    get:
      summary: What some sandboxes use now; those that the caller does not hold are left out
      parameters:
        - {name: sandboxes, in: query, required: true, description: At most 100 ids between commas, schema: {type: string}}
      responses:
        "200":
          description: By id
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [usage]
                properties: {usage: {type: object, additionalProperties: {$ref: "#/components/schemas/Usage"}}}
        default: {$ref: "#/components/responses/Error"}

  /:
    get:
      summary: The web console; it needs no token
      responses:
        "200": {description: OK, content: {"text/html; charset=utf-8": {}}}
        default: {$ref: "#/components/responses/Error"}
  /console/{file}:
    get:
      summary: One of the console's files; it needs no token
      parameters: [{name: file, in: path, required: true, description: It may have slashes, schema: {type: string}}]
      responses:
        "200":
          description: OK
          content: {"text/javascript; charset=utf-8": {}, "text/css; charset=utf-8": {}, image/svg+xml: {}}
        default: {$ref: "#/components/responses/Error"}
  /v1/login/codes:
    post:
      summary: Make a code that logs one browser in as the operator; only over the Unix socket
      responses:
        "201":
          description: Made
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [code, expires_in]
                properties: {code: {type: string}, expires_in: {type: integer, description: Seconds}}
        default: {$ref: "#/components/responses/Error"}
  /v1/login:
    post:
      summary: Log a browser in; it needs an Origin, and no Authorization
      description: |
        In place of a token, later requests show the cookie that this sets, and the key. That goes in
        `Hutch-Key`, or for a WebSocket in `Sec-WebSocket-Protocol: hutch, KEY`.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [secret]
              properties: {secret: {type: string, description: A code or a token}}
      responses:
        "201":
          description: Logged in
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [key]
                properties: {key: {type: string}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: End the request's login, and close its connections
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}

  /v1/config:
    get:
      summary: The settings that hold, with the defaults, and with secrets masked
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Settings"}}}}
        default: {$ref: "#/components/responses/Error"}
    patch:
      summary: Change config.json
      description: Each key replaces the file's, and null removes it. A mistake changes nothing.
      requestBody: {content: {application/json: {schema: {type: object}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Settings"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/listener:
    get:
      summary: Where the daemon listens on TCP
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Listener"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Listen on TCP until the daemon ends; only over the Unix socket
      description: An absent key is taken from `server` in config.json. A change closes open connections.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                listen: {type: [string, integer], description: "[HOST:]PORT, or off"}
                tls_cert: {type: string}
                tls_key: {type: string}
                allowed_hosts: {$ref: "#/components/schemas/Strings"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Listener"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/tokens:
    get:
      summary: List tokens, the oldest first
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [tokens]
                properties: {tokens: {type: array, items: {$ref: "#/components/schemas/Token"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Make a token
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                user: {type: string, description: The one user that it acts for; else it is the operator's}
                name: {type: string}
                ttl: {$ref: "#/components/schemas/Duration"}
      responses:
        "201": {description: Made, content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/tokens/{token}:
    delete:
      summary: Revoke a token, and close its connections
      parameters: [{name: token, in: path, required: true, description: An id or a name, schema: {type: string}}]
      responses:
        "204": {description: Revoked}
        default: {$ref: "#/components/responses/Error"}
  /v1/providers:
    get:
      summary: List the providers that are there now
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [providers]
                properties: {providers: {type: array, items: {$ref: "#/components/schemas/Provider"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/plugins:
    get:
      summary: List plugins, by name
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [plugins]
                properties: {plugins: {type: array, items: {$ref: "#/components/schemas/Plugin"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Write a plugin to start from, and load it
      requestBody: {content: {application/json: {schema: {type: object, additionalProperties: false, required: [name], properties: {name: {type: string}}}}}}
      responses:
        "201": {description: Made, content: {application/json: {schema: {$ref: "#/components/schemas/Plugin"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/plugins/{plugin}/load:
    post:
      summary: Load a plugin, unless it runs
      parameters: [$ref: "#/components/parameters/plugin"]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/PluginChange"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Plugin"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/plugins/{plugin}/reload:
    post:
      summary: End a plugin, and load it again
      parameters: [$ref: "#/components/parameters/plugin"]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/PluginChange"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Plugin"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/plugins/{plugin}/unload:
    post:
      summary: End a plugin, and keep it from loading
      parameters: [$ref: "#/components/parameters/plugin"]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/PluginChange"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Plugin"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/plugins/{plugin}/config:
    get:
      summary: A plugin's settings, with secrets masked
      parameters: [$ref: "#/components/parameters/plugin"]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/PluginSettings"}}}}
        default: {$ref: "#/components/responses/Error"}
    patch:
      summary: Change a plugin's settings, and reload it unless it has sandboxes that run
      parameters: [$ref: "#/components/parameters/plugin"]
      requestBody: {content: {application/json: {schema: {type: object, description: Null gives a setting its default again}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/PluginSettings"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/whoami:
    get:
      summary: Who is calling, and what they may do
      parameters: [$ref: "#/components/parameters/actFor"]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Identity"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/audit:
    get:
      summary: The newest entries of the audit log, the oldest of them first; a user sees only their own
      parameters:
        - $ref: "#/components/parameters/actFor"
        - {name: session, in: query, schema: {type: string}}
        - {name: event, in: query, schema: {type: string}}
        - {name: tool, in: query, schema: {type: string}}
        - {name: token, in: query, description: A token's id, schema: {type: string}}
        - {name: outcome, in: query, schema: {enum: [ok, failed, refused, cancelled]}}
        - {name: since, in: query, description: How long ago, schema: {$ref: "#/components/schemas/Duration"}}
        - {name: limit, in: query, schema: {type: integer, maximum: 10000, default: 100}}
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [entries]
                properties: {entries: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/run:
    get:
      summary: Run one command in a sandbox that is deleted when the stream ends
      x-messages:
        first: {$ref: "#/components/schemas/Order"}
        client: &client {$ref: "#/components/schemas/Eof"}
        server: &server {$ref: "#/components/schemas/Event"}
      responses: &stream
        "101": {description: A command stream}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes:
    get:
      summary: List sandboxes, the oldest first
      responses:
        "200": {$ref: "#/components/responses/Sandboxes"}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Create a sandbox, and wait until its services are ready
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/SandboxOptions"}}}}
      responses:
        "201": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sandboxes/{sandbox}:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    get:
      summary: Describe a sandbox, with its usage and services
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      summary: Rename a sandbox, set its time to live, or take it offline
      description: A user may change only the name.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                name: {type: string}
                ttl: {$ref: "#/components/schemas/Duration", description: From now; 0 for none}
                network: {const: offline, description: Open connections end. There is no way back.}
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: End a sandbox and delete its files
      parameters:
        - name: wait
          in: query
          description: With false, the processes are sent SIGKILL and the rest follows the answer
          schema: {type: boolean, default: true}
      responses:
        "204": {description: Deleted}
        default: {$ref: "#/components/responses/Error"}
  /v1/sandboxes/{sandbox}/pause:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post:
      summary: Freeze every process; commands and file calls are refused meanwhile
      responses: &changed
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sandboxes/{sandbox}/resume:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post: {summary: Let a paused sandbox run on, responses: *changed}
  /v1/sandboxes/{sandbox}/stop:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post: {summary: End every process and keep the files, responses: *changed}
  /v1/sandboxes/{sandbox}/start:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post: {summary: Boot a stopped sandbox and its services, responses: *changed}

  /v1/sandboxes/{sandbox}/run:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post:
      summary: Run a command to its end
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/RunRequest"}}}}
      responses:
        "200": {description: It ran, content: {application/json: {schema: {$ref: "#/components/schemas/Result"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sandboxes/{sandbox}/exec:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    get:
      summary: Run a command with streams
      x-messages: {first: {$ref: "#/components/schemas/Command"}, client: *client, server: *server}
      responses: *stream
  /v1/sandboxes/{sandbox}/processes:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    get:
      summary: List the running commands and services, and the last 32 background ones that ended
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [processes]
                properties: {processes: {type: array, items: {$ref: "#/components/schemas/Process"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Start a command in the background
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Command"}}}}
      responses:
        "201": {$ref: "#/components/responses/Process"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sandboxes/{sandbox}/processes/{process}:
    parameters: &process [{$ref: "#/components/parameters/sandbox"}, {$ref: "#/components/parameters/process"}]
    get:
      summary: Describe a command
      responses:
        "200": {$ref: "#/components/responses/Process"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sandboxes/{sandbox}/processes/{process}/attach:
    parameters: *process
    get:
      summary: Join a background command or a service; its last 1 MiB of output comes first
      parameters:
        - name: follow
          in: query
          description: 'With false, `{"type": "end"}` follows the kept output of one that still runs'
          schema: {type: boolean, default: true}
      x-messages: {client: *client, server: *server}
      responses: *stream
  /v1/sandboxes/{sandbox}/processes/{process}/signal:
    parameters: *process
    post:
      summary: Signal a command's process group; SIGKILL ends all that it started
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [signal]
              properties: {signal: {type: [integer, string], examples: [15, TERM, SIGTERM]}}
      responses: &done
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /v1/sandboxes/{sandbox}/processes/{process}/resize:
    parameters: *process
    post:
      summary: Resize a command's terminal
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Terminal"}}}}
      responses: *done

  /v1/sandboxes/{sandbox}/files:
    parameters: &file
      - $ref: "#/components/parameters/sandbox"
      - name: path
        in: query
        required: true
        description: A path in the sandbox; a relative one starts at its working directory
        schema: {type: string}
      - {name: user, in: query, description: Act as this user of the sandbox, schema: {type: string}}
    get:
      summary: Read a regular file
      description: |
        The body is chunked. A failure past the first 128 KiB closes the connection before the last
        chunk, and hutchd's log has its cause.
      parameters:
        - {name: offset, in: query, schema: {type: integer, minimum: 0}}
        - {name: length, in: query, schema: {type: integer, minimum: 0}}
      responses:
        "200": {description: Its bytes, content: {application/octet-stream: {}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Write a file, and make its parents
      description: |
        The file is replaced once the whole body has come, and keeps its mode and owner. A link is
        followed. A FIFO or a socket is refused. Meanwhile the bytes go to `.hutch-XXXXXX` beside the
        file, which stays only if the sandbox is stopped before the upload ends.

        Some writes go straight into the file, and stay partial if they are cut short: an append,
        and a write to a device, through a dangling link, to a file that is mounted by itself, or
        by a user who could not make a file of the same owner in that folder.
      parameters:
        - {name: mode, in: query, description: In octal, schema: {type: string, examples: ["755"]}}
        - {name: append, in: query, schema: {type: boolean, default: false}}
      requestBody: {content: {application/octet-stream: {}}}
      responses: *done
    delete:
      summary: Remove a file, link or folder
      parameters: [{name: recursive, in: query, schema: {type: boolean, default: false}}]
      responses: *done
  /v1/sandboxes/{sandbox}/files/stat:
    parameters: *file
    get:
      summary: Describe a file
      parameters:
        - {name: follow, in: query, description: Follow a link, schema: {type: boolean, default: false}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/File"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sandboxes/{sandbox}/files/list:
    parameters: *file
    get:
      summary: List a folder of at most 200,000 entries, sorted by name
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [entries]
                properties: {entries: {type: array, items: {$ref: "#/components/schemas/File"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sandboxes/{sandbox}/files/mkdir:
    parameters: *file
    post: {summary: Make a folder and its parents, responses: *done}
  /v1/sandboxes/{sandbox}/archive:
    parameters: *file
    get:
      summary: Download a file, link or folder as a tar archive
      description: The archive comes from the guest, so whoever unpacks it must not trust it.
      parameters:
        - name: as
          in: query
          description: The name of the top entry; by default the path's last part. "." suits a folder.
          schema: {type: string}
      responses:
        "200": {description: Chunked as a file is, content: {application/x-tar: {}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Unpack a tar archive into a folder, which is made if it is missing
      requestBody: {content: {application/x-tar: {}}}
      responses: *done

  /v1/sandboxes/{sandbox}/forwards:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post:
      summary: Forward a TCP port of the sandbox's loopback to the host's 127.0.0.1
      description: |
        It lasts as long as the sandbox, and works in every network mode. Every user of the host can
        connect to it. A connection is closed at once if nothing listens on the port, or the sandbox
        does not run. Each takes one of the sandbox's `pids`. A sandbox has at most 64 forwards.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [port]
              properties:
                port: {type: integer, minimum: 1, maximum: 65535}
                host_port: {type: integer, minimum: 0, maximum: 65535, description: By default a free one}
      responses:
        "201": {description: Listening, content: {application/json: {schema: {$ref: "#/components/schemas/Forward"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sandboxes/{sandbox}/forwards/{host_port}:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - {name: host_port, in: path, required: true, schema: {type: integer}}
    delete: {summary: Stop forwarding; open connections go on, responses: *done}

  /v1/sandboxes/{sandbox}/controls:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    get:
      summary: List a sandbox's controls, with their methods
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [controls]
                properties: {controls: {type: array, items: {$ref: "#/components/schemas/Control"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sandboxes/{sandbox}/controls/{control}:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - {name: control, in: path, required: true, schema: {type: string}}
      - &providerVersion
        name: version
        in: query
        description: Of the provider's package in the client. The request fails if hutchd has another
        schema: {type: string}
    get:
      summary: Describe one of the sandbox's controls
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Control"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sandboxes/{sandbox}/ports/{port}:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - {name: port, in: path, required: true, schema: {type: integer}}
    get:
      summary: Connect to a TCP port of the sandbox's loopback
      responses:
        "101": {description: A WebSocket whose binary messages are the connection's bytes}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox}/controls/{control}/{method}:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - {name: control, in: path, required: true, schema: {type: string}}
      - {name: method, in: path, required: true, schema: {type: string}}
      - *providerVersion
    post:
      summary: Call a method of one of the sandbox's controls
      description: The control's provider defines the methods, their arguments and their results.
      requestBody: {content: {application/json: {schema: {type: object}}}}
      responses:
        "200":
          description: The result. A binary one, such as a picture, comes as its own bytes
          headers:
            Hutch-Result: {description: JSON that describes a binary result, schema: {type: string}}
          content:
            application/json:
              schema: {type: object, additionalProperties: false, required: [result], properties: {result: {}}}
            "*/*": {}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox}/setup:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post:
      summary: Run a setup script in a running sandbox, with no caching
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Setup"}}}}
      x-result: {type: object, additionalProperties: false}
      responses: &progress
        "200":
          description: A progress stream
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/Progress"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sandboxes/{sandbox}/snapshots:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post:
      summary: Save a sandbox's files; it is frozen only while they are copied
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                name: {type: string, description: "Without one, gc may remove the snapshot"}
                replace: {type: boolean, description: Take the name from the snapshot that has it}
                state: {enum: [filesystem, memory], default: filesystem, description: "`memory` saves its processes too, and needs root"}
      responses:
        "201": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sandboxes/{sandbox}/fork:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post:
      summary: Make independent copies of a sandbox, all of them or none
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                count: {type: integer, minimum: 1, maximum: 1000, default: 1}
                detached: {type: boolean, default: false}
                ttl: {$ref: "#/components/schemas/Duration"}
      responses:
        "201": {$ref: "#/components/responses/Sandboxes"}
        default: {$ref: "#/components/responses/Error"}

  /v1/snapshots:
    get:
      summary: List snapshots, the oldest first
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [snapshots]
                properties: {snapshots: {type: array, items: {$ref: "#/components/schemas/Snapshot"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/snapshots/{snapshot}:
    parameters: [{name: snapshot, in: path, required: true, description: An id or a name, schema: {type: string}}]
    get:
      summary: Describe a snapshot
      responses:
        "200": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Error"}
    delete: {summary: Forget a snapshot; sandboxes made from it are unharmed, responses: *done}
  /v1/export:
    post:
      summary: Download a snapshot, or else a template, as an OCI archive
      description: What is missing of a template is built first. With an empty body it is the default one.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                snapshot: {type: string, description: An id or a name; it excludes the other keys}
                template: {type: string}
                image: {type: string}
                setup: {$ref: "#/components/schemas/Setup"}
                inputs: {$ref: "#/components/schemas/Inputs"}
      responses:
        "200":
          description: Chunked as a file is
          headers:
            Hutch-Withheld:
              description: JSON with the `gpu`, and a `network` that has `allow_cidrs`, which no archive carries
              schema: {type: string}
          content: {application/x-tar: {}}
        default: {$ref: "#/components/responses/Error"}
  /v1/import:
    post:
      summary: Make a snapshot of an OCI or `docker save` archive, plain or in gzip or zstd
      parameters:
        - {name: name, in: query, schema: {type: string}}
        - {name: replace, in: query, description: Take the name from the snapshot that has it, schema: {type: boolean}}
        - {name: host_programs, in: query, description: Admit one that was made on the template `host` or has a plugin's control, schema: {type: boolean}}
      requestBody: {content: {application/x-tar: {}}}
      responses:
        "201": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Error"}

  /v1/templates:
    get:
      summary: List the built-in templates
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [templates]
                properties: {templates: {type: array, items: {$ref: "#/components/schemas/Template"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/templates/prepare:
    post:
      summary: Build what is missing of a template, and pull its image
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                template: {type: string}
                image: {type: string}
                setup: {$ref: "#/components/schemas/Setup"}
                inputs: {$ref: "#/components/schemas/Inputs"}
                remember: {type: boolean, description: Keep the inputs for the template's later uses}
                refresh: {type: boolean, description: Resolve the image's tag anew and run every step again}
                control_versions:
                  description: The client's versions of control providers. Nothing is built if the template needs one of which hutchd has another
                  type: object
                  additionalProperties: {type: string}
      x-result: {$ref: "#/components/schemas/Prepared"}
      responses: *progress

  /v1/images:
    get:
      summary: List the images that have been pulled
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [images]
                properties: {images: {type: array, items: {$ref: "#/components/schemas/Image"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Forget an image; gc frees the layers that nothing else needs
      parameters: [{name: reference, in: query, required: true, schema: {type: string}}]
      responses: *done
  /v1/images/pull:
    post:
      summary: Resolve an image's tag anew and fetch its missing layers
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [image]
              properties: {image: {type: string}}
      x-result: {$ref: "#/components/schemas/Image"}
      responses: *progress
  /v1/gc:
    post:
      summary: Free disk space, and report its use
      description: |
        Layers that nothing refers to always go. Cached steps, images and unnamed snapshots go, the
        least recently used first, until the layers fit the budget. What a sandbox uses and what a
        named snapshot holds never goes.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                budget: {$ref: "#/components/schemas/Size", description: By default `store.budget` of config.json}
                dry_run: {type: boolean}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/DiskUsage"}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/tools:
    parameters: &caller
      - $ref: "#/components/parameters/actFor"
      - $ref: "#/components/parameters/session"
      - $ref: "#/components/parameters/sessionSandbox"
      - $ref: "#/components/parameters/sessionOptions"
    get:
      summary: List the tools that this session is offered; starts nothing
      parameters: [{name: format, in: query, schema: {enum: [mcp, openai, anthropic], default: mcp}}]
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [tools]
                properties: {tools: {type: array, items: {type: object}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/tools/{tool}:
    parameters: *caller
    post:
      summary: Call a tool, in a sandbox that is made or woken if need be
      description: |
        The body holds its arguments. Wrong arguments and a failure of the sandbox are results too,
        for a model to read. A tool that is not offered is `forbidden`.
      parameters: [{name: tool, in: path, required: true, schema: {type: string}}]
      requestBody: {content: {application/json: {schema: {type: object}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/ToolResult"}}}}
        default: {$ref: "#/components/responses/Error"}
  /mcp:
    parameters: *caller
    post:
      summary: The tools and skills, by MCP's streamable HTTP
      description: |
        The body is one JSON-RPC message of at most 48 MiB. What is wrong with a message is answered
        in JSON-RPC too; see [mcp.md](mcp.md).
      requestBody: {content: {application/json: {schema: {type: object}}}}
      responses:
        "200": {description: A JSON-RPC response, content: {application/json: {schema: {type: object}}}}
        "202": {description: A notification was taken or a call was cancelled}
        default: {$ref: "#/components/responses/Error"}
    get:
      summary: Always 405; the server sends nothing of its own accord
      responses:
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Always 405; nothing is kept of a client
      responses:
        default: {$ref: "#/components/responses/Error"}
  /v1/skills:
    parameters: *caller
    get:
      summary: List this session's skills, in any runtime
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [skills]
                properties: {skills: {type: array, items: {$ref: "#/components/schemas/Skill"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/skills/{skill}:
    parameters: *caller
    get:
      summary: One skill, with its text
      parameters: [{name: skill, in: path, required: true, schema: {type: string}}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Skill"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/routing:
    parameters: [$ref: "#/components/parameters/actFor"]
    get:
      summary: A user's choice, and where their tools act now
      responses: &routing
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [active_runner, provider, runner, problem]
                properties:
                  active_runner: {type: [string, "null"]}
                  provider: {type: [string, "null"]}
                  runner: {type: [string, "null"]}
                  problem: {type: [string, "null"], description: Why a call would fail}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Choose where a user's tools act
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                active_runner:
                  type: [string, "null"]
                  description: One of the user's runners, `__docker__`, or a provider's id
      responses: *routing
  /v1/runners:
    parameters: [$ref: "#/components/parameters/actFor"]
    get:
      summary: List runners; a user sees only their own
      responses:
        "200":
          description: The oldest first
          content:
            application/json:
              schema:
                type: object
                required: [runners]
                properties:
                  runners: {type: array, items: {$ref: "#/components/schemas/Runner"}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Make a runner's token
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: {type: string}
      responses:
        "201":
          description: The runner, with its token, which is not kept, and the command that joins it
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Runner"
                  - required: [token, server, join]
                    properties:
                      token: {type: string}
                      server: {type: string}
                      join: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /v1/runners/{runner}:
    parameters: &runner
      - {name: runner, in: path, required: true, schema: {type: string}}
      - $ref: "#/components/parameters/actFor"
    patch:
      summary: Assign a runner, or switch its sync
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                user: {type: [string, "null"], description: From the operator alone; null takes it back}
                sync: {type: boolean}
      responses:
        "200":
          description: The runner
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Runner"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Revoke a runner's token, and hang up on it
      responses: *done
  /v1/runners/{runner}/models:
    parameters: *runner
    get:
      summary: List the models that a runner reaches
      responses:
        "200":
          description: Its default first
          content:
            application/json:
              schema:
                type: object
                properties:
                  models: {type: array, items: {type: string}}
        default: {$ref: "#/components/responses/Error"}
  /v1/runners/{runner}/generate:
    parameters: *runner
    post:
      summary: Ask a runner's model; docs/runners.md has the shapes
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [messages]
              properties:
                model: {type: string}
                messages: {type: array, items: {type: object}}
                tools: {type: array, items: {type: object}}
                thinking_mode: {type: string}
      responses:
        "200":
          description: The runner's answer, as it gave it
          content:
            application/json:
              schema:
                type: object
                properties:
                  content: {type: string}
                  reasoning_content: {type: string}
                  tool_calls: {type: array, items: {type: object}}
                  finish_reason: {type: string}
                  usage: {type: object}
        default: {$ref: "#/components/responses/Error"}

  /v1/sessions:
    get:
      summary: List the sandboxes of sessions; a user sees only their own
      parameters: [$ref: "#/components/parameters/actFor"]
      responses:
        "200": {$ref: "#/components/responses/Sandboxes"}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Make or wake a session's sandbox, as a tool call would
      parameters: *caller
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{session}:
    post:
      summary: Make the sandbox of a session that has none, for a user who may run code
      parameters:
        - {name: session, in: path, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/actFor"
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                template: {type: string, description: A built-in that is prepared; `host` only where it is the default}
                name: {type: string}
      responses:
        "201": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Delete a session's sandboxes; a workspace on the host stays
      parameters:
        - {name: session, in: path, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/actFor"
      responses: *done

components:
  parameters:
    plugin: {name: plugin, in: path, required: true, description: Its folder's name, schema: {type: string}}
    actFor:
      {name: user, in: query, description: The user to act for; a user's token can name only its own, schema: {type: string}}
    session: {name: session, in: query, schema: {type: string, default: default}}
    sessionSandbox:
      {name: sandbox, in: query, description: One of the user's own to use in place of the session's, schema: {type: string}}
    sessionOptions:
      name: options
      in: query
      description: |
        SandboxOptions as JSON, from the operator alone. Other options are another sandbox. Here
        `detached` is true by default.
      schema: {type: string}
    sandbox: {name: sandbox, in: path, required: true, description: An id or a name, schema: {type: string}}
    process:
      {name: process, in: path, required: true, description: An id or a service's name, schema: {type: string}}

  responses:
    Error:
      description: A failure
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [error]
            properties: {error: {$ref: "#/components/schemas/Error"}}
    Sandbox: {description: The sandbox, content: {application/json: {schema: {$ref: "#/components/schemas/Sandbox"}}}}
    Sandboxes:
      description: The sandboxes
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [sandboxes]
            properties: {sandboxes: {type: array, items: {$ref: "#/components/schemas/Sandbox"}}}
    Process: {description: The command, content: {application/json: {schema: {$ref: "#/components/schemas/Process"}}}}
    Snapshot: {description: The snapshot, content: {application/json: {schema: {$ref: "#/components/schemas/Snapshot"}}}}

  schemas:
    Runner:
      type: object
      description: What follows `connected` is null while it is away.
      required: [name, user, token_kind, sync, connected, connected_at, program, provider, workspace,
                 llm_provider, llm_model]
      properties:
        name: {type: string}
        user: {type: [string, "null"], description: Null for the operator's}
        token_kind: {enum: [own, shared]}
        sync: {type: boolean}
        connected: {type: boolean}
        connected_at: {type: [string, "null"], format: date-time}
        program: {enum: [hutch, xbot, null]}
        provider: {type: [string, "null"], description: That runs its commands there}
        workspace: {type: [string, "null"]}
        llm_provider: {type: [string, "null"]}
        llm_model: {type: [string, "null"]}
    Size: {type: [integer, string], description: 'Bytes, or text such as "8GiB", "8g" or "512 MB"'}
    Duration: {type: [number, string], description: 'Seconds, or text such as "30s" or "1h30m"'}
    Environment: {type: object, additionalProperties: {type: string}}
    Strings: {type: array, items: {type: string}}

    Error:
      type: object
      additionalProperties: false
      required: [code, message]
      properties:
        message: {type: string, description: It may quote a guest; escape it for a terminal}
        code:
          enum:
            - invalid            # 400: the request, or a file that it names, is wrong
            - unauthorized       # 401: no token, or one that is wrong, revoked or expired
            - forbidden          # 403
            - permission_denied  # 403: a file in the sandbox
            - not_found          # 404: no such sandbox, process, template, image, snapshot or route
            - no_such_file       # 404
            - conflict           # 409: the name is taken, or the state does not allow it
            - not_prepared       # 409: see `prepare` in SandboxOptions
            - file_exists        # 409
            - is_directory       # 409
            - not_directory      # 409
            - not_empty          # 409
            - too_large          # 413
            - unsupported        # 422: this host cannot
            - setup_failed       # 422: a step or a service
            - internal           # 500
            - guest_failed       # 502: the sandbox ended or broke the protocol
            - exhausted          # 503: out of processes, descriptors or memory
            - cancelled          # 503
            - timeout            # 504
            - disk_full          # 507

    Daemon:
      type: object
      additionalProperties: false
      required: [version, pid, home, routes]
      properties:
        version: {type: string}
        pid: {type: integer}
        home: {type: string}
        routes: {$ref: "#/components/schemas/Strings"}
    Settings: {type: object, additionalProperties: {type: [object, "null"]}, description: See configuration.md}
    Listener:
      type: object
      additionalProperties: false
      required: [url, warning]
      properties:
        url: {type: [string, "null"]}
        warning: {type: [string, "null"]}
    Token:
      type: object
      additionalProperties: false
      required: [id, user, name, created_at, expires_at, used_at]
      properties:
        id: {type: string}
        user: {type: [string, "null"], description: Null for the operator}
        name: {type: [string, "null"]}
        created_at: {type: string}
        expires_at: {type: [string, "null"]}
        used_at: {type: [string, "null"], description: Since the daemon started}
        token: {type: string, description: Only when it is made}
    Provider:
      type: object
      additionalProperties: false
      required: [name, capabilities, tool_names, system_prompt, plugin]
      properties:
        name: {type: string}
        capabilities: {type: array, items: {type: string}}
        tool_names: {type: array, items: {type: string}, description: The tools that it adds}
        system_prompt: {type: string, description: Its rules for a model. Hutch adds them to nothing.}
        plugin: {type: [string, "null"], description: Null for a built-in one}
    Plugin:
      type: object
      additionalProperties: false
      required: [name, folder, state, version, description, running, error]
      properties:
        name: {type: string}
        folder: {type: string}
        state: {enum: [loading, loaded, crashed, failed, unloaded]}
        version: {type: [string, "null"]}
        description: {type: [string, "null"]}
        running: {type: integer, description: How many of its sandboxes run}
        error: {type: [string, "null"], description: Why it has crashed or failed}
    PluginChange:
      type: object
      additionalProperties: false
      properties:
        force: {type: boolean, description: Even if that stops sandboxes that run}
    PluginSettings:
      type: object
      additionalProperties: false
      required: [schema, values, needs_reload]
      properties:
        schema: {type: object, description: Its _conf_schema.json}
        values: {type: object}
        needs_reload: {type: boolean, description: It was last started with other values}
    Identity:
      type: object
      additionalProperties: false
      required: [user, role, token, runtime, provider, runner, on_host, may_execute, tools, problem]
      properties:
        user: {type: [string, "null"]}
        role: {enum: [operator, admin, member]}
        token: {type: [string, "null"], description: The id of the request's token}
        runtime: {enum: [none, local, sandbox]}
        provider: {type: [string, "null"]}
        runner: {type: [string, "null"]}
        on_host: {type: boolean, description: Also for a plugin's provider that has no isolation}
        may_execute: {type: boolean}
        tools: {$ref: "#/components/schemas/Strings"}
        problem: {type: [string, "null"], description: Why tool calls would fail}
    AuditEntry:
      type: object
      description: Each event has more keys; see access.md
      required: [time, user, event]
      properties:
        time: {type: string}
        user: {type: [string, "null"]}
        event: {type: string}
        outcome: {type: string}
        token: {type: string}
        peer: {type: string}
    Check:
      type: object
      additionalProperties: false
      required: [name, status, detail, fix]
      properties:
        name: {type: string}
        status: {enum: [ok, warning, failed], description: "After a warning, sandboxes work with less"}
        detail: {type: string}
        fix: {type: [string, "null"], description: It may have several lines}

    Network:
      type: object
      additionalProperties: false
      properties:
        mode: {enum: [internet, offline, allowlist, unknown], description: The last is only shown; it is a plugin's}
        allowed_hosts: {$ref: "#/components/schemas/Strings"}
        allow_cidrs: {$ref: "#/components/schemas/Strings"}
    Mount:
      type: object
      additionalProperties: false
      required: [source, destination]
      properties:
        source: {type: string}
        destination: {type: string}
        read_only: {type: boolean, default: true}
    Setup:
      type: object
      additionalProperties: false
      required: [script]
      properties:
        script: {type: string, description: A path on the host}
        inputs: {$ref: "#/components/schemas/Strings", description: Inside the script's folder and relative to it}
        user: {type: string, default: root}
    Inputs:
      type: object
      description: |
        The host's files for the template's named inputs. Each is an absolute path, with `@sha256:HEX`
        after it for a file other than the pinned one; or "" for no file of the caller's own.
      additionalProperties: {type: string}
    SandboxOptions:
      type: object
      additionalProperties: false
      properties:
        template: {type: string, description: A built-in's name or a file's path; by default that of config.json}
        image:
          type: string
          examples: ["python:3.12", "docker://example.org/team/app@sha256:...", "oci:/dir", "docker-archive:/app.tar"]
        setup: {$ref: "#/components/schemas/Setup", description: One more cached step}
        inputs: {$ref: "#/components/schemas/Inputs"}
        snapshot: {type: string, description: "An id or a name; excludes template, image, setup and inputs"}
        state: {enum: [filesystem, memory], description: "How much of the snapshot is restored; by default all that it has"}
        prepare:
          type: boolean
          default: true
          description: |
            With false, a template that needs building gives `not_prepared`, so that the client can
            call /v1/templates/prepare and show its progress.
        services: {type: boolean, default: true, description: "With false, the first boot starts none"}
        provider: {type: string, default: native}
        runner: {type: string, description: "One of the caller's runners; it stands for the provider `remote` too"}
        name: {type: string, description: "Up to 128 bytes with no control character, space, slash or colon"}
        cpu: {type: number, description: A cap in cores; by default none}
        memory: {$ref: "#/components/schemas/Size", default: 2GiB}
        disk: {$ref: "#/components/schemas/Size", description: What it may write; by default no limit}
        pids: {type: integer, default: 1024, description: Processes and threads}
        gpu:
          description: true, false, a model, an index or a UUID; or a table of `model` and `shared`. See gpus.md.
          type: [boolean, string, integer, object]
        limits:
          enum: [strict, best-effort]
          default: strict
          description: Whether a watchdog will do where the host has no cgroup for a limit that was asked for
        network:
          description: '"internet" (the default), "offline", hosts as "a.org,*.b.org" or a list, or the table'
          oneOf: [{type: string}, {$ref: "#/components/schemas/Strings"}, {$ref: "#/components/schemas/Network"}]
        env: {$ref: "#/components/schemas/Environment"}
        user: {type: string, description: "NAME, UID, NAME:GROUP or UID:GID"}
        workdir: {type: string}
        mounts: {type: array, maxItems: 64, items: {$ref: "#/components/schemas/Mount"}}
        controls:
          type: object
          additionalProperties: {type: object}
          description: Keys to lay over those of the controls that the template declares
        ttl: {$ref: "#/components/schemas/Duration", description: The sandbox is deleted this long after it is ready}
        detached: {type: boolean, default: false, description: Outlive the process that makes this request}

    Limit:
      type: object
      additionalProperties: false
      required: [value, enforced_by]
      properties:
        value: {type: [number, "null"]}
        enforced_by: {enum: [cgroup, rlimit, watchdog, affinity, filesystem, polling, null]}
        soft: {type: boolean, description: Only for `disk`. Whether it can be passed for a moment}
    Sandbox:
      type: object
      additionalProperties: false
      required: [id, name, state, provider, template, image, snapshot, created_at, expires_at, detached,
                 owner_pid, user, workdir, network, mounts, limits, forwards, controls, holder, session,
                 runner, gpu, policy]
      properties:
        id: {type: string}
        name: {type: [string, "null"]}
        state: {enum: [running, paused, stopped]}
        provider: {type: string}
        template: {type: [string, "null"]}
        image: {type: [string, "null"]}
        snapshot: {type: [string, "null"]}
        created_at: {type: string, format: date-time}
        expires_at: {type: [string, "null"], format: date-time}
        detached: {type: boolean}
        owner_pid: {type: [integer, "null"]}
        user: {type: string}
        workdir: {type: string}
        network: {$ref: "#/components/schemas/Network"}
        mounts: {type: array, items: {$ref: "#/components/schemas/Mount"}}
        limits:
          type: object
          additionalProperties: false
          required: [cpu, memory, pids]
          properties:
            cpu: {$ref: "#/components/schemas/Limit"}
            memory: {$ref: "#/components/schemas/Limit"}
            pids: {$ref: "#/components/schemas/Limit"}
            disk: {$ref: "#/components/schemas/Limit", description: Only if it has one}
        forwards: {type: array, items: {$ref: "#/components/schemas/Forward"}}
        controls: {type: object, description: As the template declares them}
        policy:
          type: object
          description: What its template lets it do that others may not
          additionalProperties: false
          properties:
            containers: {type: boolean}
        holder: {type: [string, "null"], description: The user whose it is; null for the operator}
        session: {type: [string, "null"], description: The session whose alone it is}
        runner: {type: [string, "null"], description: Whose machine it is on}
        gpu:
          type: [object, "null"]
          additionalProperties: false
          required: [model, shared, device]
          properties:
            model: {type: string, description: What was asked for}
            shared: {type: boolean}
            device: {type: [string, "null"], description: What it has; null while it is stopped}
        capabilities:
          description: Only from GET on one sandbox. See conformance.md.
          $ref: "#/components/schemas/Strings"
        usage:
          description: Only from GET on one sandbox that is not stopped. What the host does not count is null.
          type: object
          additionalProperties: false
          required: [memory, cpu_seconds, pids, oom_kills]
          properties:
            memory: {type: [integer, "null"]}
            cpu_seconds: {type: [number, "null"]}
            pids: {type: [integer, "null"]}
            oom_kills: {type: [integer, "null"]}
        services:
          description: Only from GET on one sandbox that runs
          type: array
          items: {$ref: "#/components/schemas/Process"}
    Usage:
      type: object
      additionalProperties: false
      description: What is not counted is null.
      required: [state, at, memory, cpu_seconds, pids, oom_kills, disk]
      properties:
        state: {enum: [running, paused, stopped]}
        at: {type: number, description: Seconds on a steady clock}
        memory: {type: [integer, "null"]}
        cpu_seconds: {type: [number, "null"]}
        pids: {type: [integer, "null"]}
        oom_kills: {type: [integer, "null"]}
        disk: {type: [integer, "null"], description: The bytes that it had written when last measured}
    Forward:
      type: object
      additionalProperties: false
      required: [port, host_port]
      properties: {port: {type: integer}, host_port: {type: integer}}

    Terminal:
      type: object
      additionalProperties: false
      required: [rows, cols]
      properties: {rows: {type: integer}, cols: {type: integer}}
    Command:
      type: object
      additionalProperties: false
      description: |
        Give `command` or `argv`, or neither for the user's own shell. Together with the environment
        they take at most 2 MiB, and one argument at most 128 KiB.
      properties:
        command: &command {type: string, description: For the sandbox's shell}
        argv: &argv {$ref: "#/components/schemas/Strings"}
        shell: &shell {type: string, description: The program that runs `command`; by default the template's}
        login: &login {type: boolean, description: Read the profile files first}
        cwd: &cwd {type: string}
        env: &env {$ref: "#/components/schemas/Environment"}
        user: &user {type: string}
        timeout: &timeout {$ref: "#/components/schemas/Duration", description: It ends all that the command started}
        pty: &pty {$ref: "#/components/schemas/Terminal", description: Run on a terminal; all output is stdout}
        stdin: {type: boolean, default: false, description: Keep stdin open; a terminal's always is}
        background: {type: boolean, default: false, description: Outlive the stream}
    RunRequest:
      type: object
      additionalProperties: false
      properties:
        command: *command
        argv: *argv
        shell: *shell
        login: *login
        cwd: *cwd
        env: *env
        user: *user
        timeout: *timeout
        pty: *pty
        input: {type: string, description: All of stdin}
        encoding:
          enum: [text, base64]
          default: text
          description: Of `input`, `stdout` and `stderr`. In text, a byte that is not UTF-8 is U+FFFD.
        max_output_bytes:
          $ref: "#/components/schemas/Size"
          default: 16MiB
          description: |
            For each stream; at most 256 MiB. Past it, text keeps its start and its end with a note
            between them, and base64 keeps its start. A command that writes 1 GiB in all is killed.
    Exit:
      type: object
      additionalProperties: false
      required: [returncode, signal, timed_out, oom_killed, duration]
      properties:
        returncode: &returncode {type: integer, description: "128+N after signal N, and 124 after a timeout"}
        signal: &signal {type: [integer, "null"]}
        timed_out: {type: boolean}
        oom_killed: {type: boolean, description: It failed and a process was killed meanwhile for lack of memory}
        duration: &duration {type: number, description: Seconds}
    Result:
      type: object
      additionalProperties: false
      required: [returncode, signal, timed_out, oom_killed, duration, stdout, stderr, truncated]
      properties:
        returncode: *returncode
        signal: *signal
        timed_out: {type: boolean}
        oom_killed: {type: boolean}
        duration: *duration
        stdout: {type: string}
        stderr: {type: string}
        truncated: {type: boolean}
    Order:
      type: object
      additionalProperties: false
      properties:
        sandbox: {$ref: "#/components/schemas/SandboxOptions", description: It cannot be detached}
        command: {$ref: "#/components/schemas/Command", description: It cannot be in the background}
    Eof: {type: object, additionalProperties: false, required: [type], properties: {type: {const: eof}}}
    Event:
      type: object
      oneOf:
        - additionalProperties: false
          required: [type, sandbox, process]
          properties: {type: {const: started}, sandbox: {type: string}, process: {type: integer}}
        - additionalProperties: false
          required: [type, returncode, signal, timed_out, oom_killed, duration]
          properties:
            type: {const: exit}
            returncode: *returncode
            signal: *signal
            timed_out: {type: boolean}
            oom_killed: {type: boolean}
            duration: *duration
        - additionalProperties: false
          required: [type]
          properties: {type: {const: end}}
        - additionalProperties: false
          required: [type, error]
          properties: {type: {const: error}, error: {$ref: "#/components/schemas/Error"}}
    Process:
      type: object
      additionalProperties: false
      required: [id, pid, argv, service, background, pty, restarts, exit]
      properties:
        id: {type: integer}
        pid: {type: integer, description: In the sandbox}
        argv: {$ref: "#/components/schemas/Strings", description: Cut at 4 KiB}
        service: {type: [string, "null"]}
        background: {type: boolean}
        pty: {type: boolean}
        restarts: {type: integer}
        exit: {oneOf: [{$ref: "#/components/schemas/Exit"}, {type: "null"}], description: Null while it runs}

    File:
      type: object
      additionalProperties: false
      required: [name, type, size, mode, uid, gid, modified, target]
      properties:
        name: {type: string}
        type: {enum: [file, directory, symlink, other]}
        size: {type: integer}
        mode: {type: integer, description: The permission bits}
        uid: {type: integer}
        gid: {type: integer}
        modified: {type: number, description: Seconds since the epoch}
        target: {type: [string, "null"], description: Of a link}

    Progress:
      type: object
      additionalProperties: false
      required: [type]
      properties:
        type:
          enum:
            - step    # `text` is a line that names what begins now
            - status  # `text` is a line that the next one replaces
            - output  # `text` is what a script printed: untrusted, and not always whole lines
            - done    # with `result`
            - error   # with `error`
        text: {type: string}
        result: {type: object}
        error: {$ref: "#/components/schemas/Error"}
    Control:
      type: object
      additionalProperties: false
      required: [name, provider, package, version, help, methods, problem]
      properties:
        name: {type: string}
        provider: {type: string}
        package: {type: [string, "null"], description: Null for a built-in provider}
        version: {type: [string, "null"]}
        help: {type: string}
        problem: {type: [string, "null"], description: Why its provider cannot be used}
        methods:
          type: object
          additionalProperties:
            type: object
            additionalProperties: false
            required: [help]
            properties:
              help: {type: string}
              parameters: {type: object, description: A JSON Schema}
              read_only: {type: boolean}
              timeout: {type: number}
    Prepared:
      type: object
      additionalProperties: false
      required: [template, image, built, size]
      properties:
        template: {type: [string, "null"]}
        image: {type: [string, "null"]}
        built: {type: boolean, description: False if all was there already}
        size: {type: integer, description: Bytes on disk of all its layers}
    Template:
      type: object
      additionalProperties: false
      required: [name, description, prepared]
      properties: {name: {type: string}, description: {type: string}, prepared: {type: boolean}}
    Image:
      type: object
      additionalProperties: false
      required: [reference, digest, size, pulled_at]
      properties:
        reference: {type: string}
        digest: {type: string}
        size: {type: integer, description: "Bytes on disk, shared layers included"}
        pulled_at: {type: string, format: date-time}
    Snapshot:
      type: object
      additionalProperties: false
      required: [id, name, template, image, state, size, created_at]
      properties:
        id: {type: string}
        name: {type: [string, "null"]}
        template: {type: [string, "null"]}
        image: {type: [string, "null"]}
        state: {enum: [filesystem, memory]}
        size: {type: integer, description: "Bytes on disk of its own layer, and of its memory"}
        created_at: {type: string, format: date-time}
    ToolResult:
      type: object
      additionalProperties: false
      required: [content, data, is_error]
      properties:
        content: {type: array, items: {type: object}, description: What a model reads; the blocks are MCP's}
        data: {type: object, description: The same facts for programs; a failure has an Error under `error`}
        is_error: {type: boolean}
    Skill:
      type: object
      additionalProperties: false
      required: [name, description, source, path, problem]
      properties:
        name: {type: string}
        description: {type: string}
        source: {enum: [home, plugin, user]}
        path: {type: [string, "null"], description: Where the session's tools find its SKILL.md}
        problem: {type: [string, "null"], description: Why it has no description}
        text: {type: [string, "null"]}
    DiskUsage:
      type: object
      additionalProperties: false
      description: Bytes. Each layer counts once, under the first of in_use, named and cached that fits.
      required: [freed, budget, in_use, named, cached, sandboxes, inputs]
      properties:
        freed: {type: integer}
        budget: {type: integer}
        in_use: {type: integer, description: Layers under sandboxes and builds}
        named: {type: integer, description: Layers of named snapshots}
        cached: {type: integer, description: "Layers of steps, images and unnamed snapshots"}
        sandboxes: {type: integer, description: What sandboxes have written; outside the budget}
        inputs: {type: integer, description: Files that templates were set up with; outside the budget}
