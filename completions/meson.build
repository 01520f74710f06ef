# `hutch completion` reads them from these places.
install_data('hutch.bash', rename: 'hutch', install_dir: share / 'bash-completion/completions')
install_data('hutch.zsh', rename: '_hutch', install_dir: share / 'zsh/site-functions')
install_data('hutch.fish', install_dir: share / 'fish/vendor_completions.d')
