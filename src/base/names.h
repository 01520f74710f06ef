/* How ids become the names of folders. */
#pragma once

/* Each run of characters other than A-Z, a-z, 0-9, ".", "_" and "-" becomes "_". Two ids can give
 * the same name; none gives "." or "..", or one that name_mark() does. */
char *name_normalize(const char *id);
char *name_mark(const char *name, const char *digest);

/* A folder's name that no other user has. NULL stands for the operator. */
char *name_of_user(const char *user);
