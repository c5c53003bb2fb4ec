"""Loads some documents, keeps only a summary of each, and then waits for queries."""
import time

documents, summaries = [], []
for number in range(5000):
    documents.append(f"document {number} " * 2000)
    summaries.append(documents[-1][:600])
documents.clear()
time.sleep(2)
