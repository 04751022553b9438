/*
 * Folders that one run writes and a later run may clear away. A mark in each lists the files as
 * they were written, so that whatever someone has added or changed since is never removed.
 */
#pragma once

/* Marks the recipes, logs, reports and job scripts below the folder, unless it has a mark. */
void disposable_mark(const char *folder);

/* Removes the marked files that are unchanged, and the folders that this leaves empty. */
void disposable_remove(const char *folder);
