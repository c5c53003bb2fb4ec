"""Runs each argument as a cell in a real kernel, and prints their statuses and output as JSON."""
import json
import sys

from jupyter_client.manager import start_new_kernel


def run(client, cell):
    texts = []

    def hear(message):
        content = message["content"]
        texts.append(content.get("text") or content.get("data", {}).get("text/plain")
                     or content.get("ename", ""))

    # A kernel would abort a cell that comes right after one that failed.
    reply = client.execute_interactive(cell, output_hook=hear, timeout=120, stop_on_error=False)
    return reply["content"]["status"], "".join(texts)


def main():
    manager, client = start_new_kernel(startup_timeout=120, stdout=sys.stderr)
    try:
        print(json.dumps([run(client, cell) for cell in sys.argv[1:]]))
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


main()
