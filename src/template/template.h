/* A template file, with all that it extends, as one flat description. */
#pragma once

#include "config/resources.h"
#include "template/policy.h"
#include "template/service.h"
#include "template/step.h"

/* The system that stands under a template's steps, unless an image takes its place. */
typedef enum {
    INSTALLATION_DEBIAN,
    INSTALLATION_HOST,
} Installation;

typedef struct {
    char *name; /* a built-in's name, or the file's absolute path */
    char *description;
    Installation installation;
    char *image; /* as image_open() takes it, with any path absolute; or NULL */
    /* These three are NULL where no file in the chain sets them. */
    char *user;
    char *workdir;
    char *command_shell;
    char **env;
    Resources resources;
    Policy policy;
    GPtrArray *files;    /* the real paths of those that it is made of, ancestors first */
    GPtrArray *inputs;   /* of Input */
    GPtrArray *steps;    /* of Step, ancestors first */
    GPtrArray *services; /* of Service, each after those that it names in `after` */
    json_t *controls;    /* {NAME: {"provider": ..., and that provider's own keys}} */
} Template;

void template_free(Template *template);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Template, template_free)

/* Loads `reference`: an absolute path, or the name of a built-in in the folder `builtins`.
 *
 * A file that has none of `extends`, `image` and `installation` extends `coding`. `image`, if it is
 * not NULL, overrides the chain's own. Under an image, the file that declares `installation`
 * gives nothing but its resources: the image replaces its steps, user, workdir and env. With no
 * `reference` the template is the image alone, or `coding` if there is no image either.
 *
 * A mistake in a file is ERROR_INVALID, as "FILE:LINE: what is wrong; what to do". */
Template *template_load(const char *builtins, const char *reference, const char *image,
                        GError **error);

/* The names of the built-ins, sorted. */
char **template_list(const char *builtins);
