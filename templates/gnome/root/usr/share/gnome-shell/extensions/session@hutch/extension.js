import GLib from 'gi://GLib';

import * as Main from 'resource:///org/gnome/shell/ui/main.js';
import {getSystemSource} from 'resource:///org/gnome/shell/ui/messageTray.js';

function announce() {
    GLib.file_set_contents(`${GLib.get_user_runtime_dir()}/ready`, '');
    return GLib.SOURCE_REMOVE;
}

function tidy() {
    // The Shell has just warned that its user is root.
    getSystemSource().destroy();
    Main.overview.hide();
    global.stage.queue_redraw();
    const painted = global.stage.connect('after-paint', () => {
        global.stage.disconnect(painted);
        GLib.idle_add(GLib.PRIORITY_LOW, announce);
    });
}

export default class Session {
    enable() {
        // A program that a command starts has no click to show for it, and would open behind.
        global.display.connectObject('window-demands-attention',
            (_display, window) => Main.activateWindow(window), this);
        if (Main.layoutManager._startingUp)
            Main.layoutManager.connectObject('startup-complete', tidy, this);
        else
            tidy();
    }

    disable() {
        global.display.disconnectObject(this);
        Main.layoutManager.disconnectObject(this);
    }
}
